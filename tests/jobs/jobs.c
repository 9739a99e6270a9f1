#include "jobs/jobs.h"

#include <stdio.h>
#include <unistd.h>

void run_job(void **state, ranks_plan plan, rank_body body, const void *argument)
{
    const char *environment[8] = {plan.hosts ? "PLAIT_IFACES=eth0" : "PLAIT_IFACES=lo"};
    size_t used = 1;

    if (state)
        environment[used++] = *state;
    for (const char *const *entry = plan.environment; entry && *entry; entry++) {
        assert_true(used + 1 < COUNT_OF(environment));
        environment[used++] = *entry;
    }
    plan.environment = environment;
    assert_true(ranks_run(&plan, body, (void *)argument));
}

plait_comm *join(void)
{
    plait_comm *world = NULL;

    must(plait_init(NULL, &world));
    return world;
}

int leave(plait_comm *world)
{
    must(plait_finalize(world));
    return 0;
}

int join_and_run(int rank, void *role)
{
    plait_comm *world = join();

    rank_check(plait_rank(world) == rank, "it has joined as rank %d", plait_rank(world));
    ((const member *)role)->run(world, rank);
    return leave(world);
}

void check_failure(const char *file, int line, plait_status got, plait_status wanted,
                   const char *const *parts)
{
    if (got != wanted)
        rank_fail_at(file, line, "%s instead of %s: %s", plait_status_name(got),
                     plait_status_name(wanted), got == PLAIT_OK ? "" : plait_last_error());
    for (; *parts; parts++)
        if (!strstr(plait_last_error(), *parts))
            rank_fail_at(file, line, "\"%s\" is not in \"%s\"", *parts, plait_last_error());
}

const char *name_in(int rank, char *buffer, size_t size)
{
    char host[65] = "";

    gethostname(host, sizeof host - 1);
    snprintf(buffer, size, "rank %d (%s)", rank, host);
    return buffer;
}

void await_count(const atomic_int *counter, int goal)
{
    while (atomic_load(counter) < goal)
        usleep(1000);
}

void *allocate(size_t count, size_t element_bytes)
{
    void *memory = calloc(MAX(count, 1), element_bytes);

    rank_check(memory, "out of memory");
    return memory;
}

int32_t *numbers(int rank, size_t count)
{
    int32_t *made = allocate(count, sizeof *made);

    for (size_t i = 0; i < count; i++)
        made[i] = number(rank, i);
    return made;
}

void check_numbers(const int32_t *got, int rank, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        rank_check(got[i] == number(rank, first + i), "element %zu of %zu from rank %d is %d", i,
                   count, rank, got[i]);
}

void check_sums(const int32_t *got, int size, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        rank_check(got[i] == sum_of_numbers(size, first + i), "sum %zu of %zu is %d, not %d", i,
                   count, got[i], sum_of_numbers(size, first + i));
}

plait_status try_allreduce(plait_comm *comm, size_t count)
{
    int32_t *data = numbers(plait_rank(comm), count);
    plait_status status = plait_allreduce(comm, data, data, count, PLAIT_INT32, PLAIT_SUM, NULL);

    if (status == PLAIT_OK)
        check_sums(data, plait_size(comm), 0, count);
    free(data);
    return status;
}

void exchange_with_all(plait_comm *comm, size_t count)
{
    size_t size = (size_t)plait_size(comm), own = (size_t)plait_rank(comm);
    int32_t *send = numbers((int)own, size * count), *recv = allocate(size * count, sizeof *recv);

    must(plait_alltoall(comm, send, recv, count, PLAIT_INT32, NULL));
    for (size_t from = 0; from < size; from++)
        check_numbers(recv + from * count, (int)from, own * count, count);
    free(recv);
    free(send);
}
