/* plait bench: the harness over plait's public API. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/settings.h"
#include "cli/commands.h"
#include "cli/endure/endure.h"
#include "cli/harness/harness.h"
#include "cli/library.h"
#include "cli/moe/moe.h"

static plait_comm *world;

static plait_status start(bench_member *self, fault *why)
{
    plait_status status = plait_init(NULL, &world);

    if (status)
        return library_check(status, why);
    self->rank = plait_rank(world);
    self->size = plait_size(world);
    snprintf(self->library, sizeof self->library, "plait %s", plait_version());
    return PLAIT_OK;
}

static plait_status pass_on(const bench_call *c)
{
    int rank = plait_rank(world), size = plait_size(world), far = bench_distance(c->kind, size);
    plait_request *receiving = NULL;
    plait_status status = plait_recv(world, c->recv, c->count, c->dtype, (rank + size - far) % size,
                                     0, NULL, &receiving);

    if (status)
        return status;
    status = plait_send(world, c->send, c->count, c->dtype, (rank + far) % size, 0, NULL);
    plait_status received = plait_wait(&receiving);
    return status ? status : received;
}

static plait_status dispatch(const bench_call *c)
{
    switch (c->kind) {
    case BENCH_ALLREDUCE:
        return plait_allreduce(world, c->send, c->recv, c->count, c->dtype, c->op, NULL);
    case BENCH_REDUCE:
        return plait_reduce(world, c->send, c->recv, c->count, c->dtype, c->op, c->root, NULL);
    case BENCH_BROADCAST:
        return plait_broadcast(world, c->send, c->recv, c->count, c->dtype, c->root, NULL);
    case BENCH_ALLGATHER:
        return plait_allgather(world, c->send, c->recv, c->count, c->dtype, NULL);
    case BENCH_REDUCE_SCATTER:
        return plait_reduce_scatter(world, c->send, c->recv, c->count, c->dtype, c->op, NULL);
    case BENCH_GATHER:
        return plait_gather(world, c->send, c->recv, c->count, c->dtype, c->root, NULL);
    case BENCH_SCATTER:
        return plait_scatter(world, c->send, c->recv, c->count, c->dtype, c->root, NULL);
    case BENCH_ALLTOALL:
        return plait_alltoall(world, c->send, c->recv, c->count, c->dtype, NULL);
    case BENCH_BARRIER:
        return plait_barrier(world, NULL);
    default:
        return pass_on(c);
    }
}

static plait_status call(const bench_call *c, fault *why)
{
    return library_check(dispatch(c), why);
}

/* On standard error, since the table may be JSON. */
static void report_pool(void)
{
    static const char *const names[] = {POOL_STATISTICS};
    fault line = {0};

    if (plait_rank(world) != 0 || !environment_get(environ, "PLAIT_POOL"))
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t value = 0;

        plait_statistic(world, names[i], &value);
        fault_append(&line, "%s%s %" PRIu64, i ? ", " : "", names[i], value);
    }
    fprintf(stderr, "%s\n", line.text);
}

static plait_status stop(bool failed, fault *why)
{
    report_pool();
    if (failed)
        plait_abort(world);
    return library_check(plait_finalize(world), why);
}

int bench_main(int argc, char **argv)
{
    static const bench_backend backend = {
        .program = "plait bench", .start = start, .call = call, .stop = stop};

    if (argc > 1 && strcasecmp(argv[1], "moe") == 0)
        return moe_main(argc - 1, argv + 1);
    if (argc > 1 && strcasecmp(argv[1], "endure") == 0)
        return endure_main(argc - 1, argv + 1);
    return harness_main(&backend, argc, argv);
}
