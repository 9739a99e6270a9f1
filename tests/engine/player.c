#include "engine/player.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "engine/trial.h"
#include "support/ranks.h"
#include "support/seed.h"

enum {
    GROUPS = 3,
    TRIALS = 24,
};

static plait_status call_even(plait_comm *on, const call *c, plait_request **out)
{
    const void *send = c->send.base;
    void *recv = (void *)c->recv.base;

    switch (c->kind) {
    case COLLECTIVE_ALLREDUCE:
        return plait_allreduce(on, send, recv, c->count, c->dtype, c->op, out);
    case COLLECTIVE_REDUCE:
        return plait_reduce(on, send, recv, c->count, c->dtype, c->op, c->root, out);
    case COLLECTIVE_BROADCAST:
        return plait_broadcast(on, send, recv, c->count, c->dtype, c->root, out);
    case COLLECTIVE_ALLGATHER:
        return plait_allgather(on, send, recv, c->count, c->dtype, out);
    case COLLECTIVE_REDUCE_SCATTER:
        return plait_reduce_scatter(on, send, recv, c->count, c->dtype, c->op, out);
    case COLLECTIVE_GATHER:
        return plait_gather(on, send, recv, c->count, c->dtype, c->root, out);
    case COLLECTIVE_SCATTER:
        return plait_scatter(on, send, recv, c->count, c->dtype, c->root, out);
    case COLLECTIVE_ALLTOALL:
        return plait_alltoall(on, send, recv, c->count, c->dtype, out);
    default:
        return plait_barrier(on, out);
    }
}

static plait_status call_uneven(plait_comm *on, const call *c, plait_request **out)
{
    const given_buffer *from = &c->send, *to = &c->recv;
    void *recv = (void *)to->base;

    switch (c->kind) {
    case COLLECTIVE_ALLGATHER:
        return plait_allgatherv(on, from->base, recv, to->counts, to->offsets, c->dtype, out);
    case COLLECTIVE_REDUCE_SCATTER:
        return plait_reduce_scatterv(on, from->base, recv, from->counts, from->offsets, c->dtype,
                                     c->op, out);
    case COLLECTIVE_GATHER:
        return plait_gatherv(on, from->base, recv, c->count, to->counts, to->offsets, c->dtype,
                             c->root, out);
    case COLLECTIVE_SCATTER:
        return plait_scatterv(on, from->base, recv, from->counts, from->offsets, c->count, c->dtype,
                              c->root, out);
    default:
        return plait_alltoallv(on, from->base, recv, from->counts, from->offsets, to->counts,
                               to->offsets, c->dtype, out);
    }
}

static plait_status call_message(plait_comm *on, const post *letter, plait_request **out)
{
    if (letter->sending)
        return plait_send(on, letter->buffer, letter->count, letter->dtype, letter->rank,
                          letter->tag, out);
    return plait_recv(on, (void *)letter->buffer, letter->count, letter->dtype, letter->rank,
                      letter->tag, letter->envelope, out);
}

/* One rank's calls on one group. */
typedef struct caller {
    pthread_t thread;
    plait_comm *on;
    uint64_t job_seed, group_seed;
    share shares[TRIALS];
    plait_request *requests[TRIALS][2];
} caller;

static void expect_success(const caller *by, plait_status status)
{
    rank_check(status == PLAIT_OK, "seed %" PRIu64 ": %s", by->job_seed, plait_last_error());
}

static void start_trial(caller *by, const trial *whole, int index, bool blocking)
{
    share *own = &by->shares[index];
    plait_request **request = blocking ? NULL : by->requests[index];

    share_prepare(whole, plait_rank(by->on), own);
    if (whole->is_message) {
        for (int i = 0; i < own->letter_count; i++)
            expect_success(by, call_message(by->on, &own->letters[i], &by->requests[index][i]));
    } else if (own->given.blocks == SHAPE_EVEN) {
        expect_success(by, call_even(by->on, &own->given, request));
    } else {
        expect_success(by, call_uneven(by->on, &own->given, request));
    }
}

static void finish_trial(caller *by, int index, bool polling)
{
    for (int i = 0; i < 2; i++) {
        for (int done = !polling; !done;)
            expect_success(by, plait_test(&by->requests[index][i], i, &done));
        expect_success(by, plait_wait(&by->requests[index][i]));
    }

    const char *flaw = share_flaw(&by->shares[index]);
    rank_check(!flaw, "seed %" PRIu64 ", trial %d: %s", by->job_seed, index, flaw);
    share_free(&by->shares[index]);
}

static void *run_caller(void *argument)
{
    caller *by = argument;
    uint64_t shared = by->group_seed, own = hash_add(shared, (uint64_t)plait_rank(by->on));
    trial whole;

    for (int index = 0; index < TRIALS; index++) {
        trial_draw(seed_next(&shared), plait_size(by->on), index, index % 4 ? 64 * KIB : 3 * MIB,
                   &whole);
        start_trial(by, &whole, index, seed_below(&own, 2));
        if (seed_below(&own, 2))
            finish_trial(by, (int)seed_below(&own, (uint64_t)index + 1), seed_below(&own, 4) == 0);
    }
    for (int index = TRIALS - 1; index >= 0; index--)
        finish_trial(by, index, false);
    expect_success(by, plait_barrier(by->on, NULL));
    return NULL;
}

int play_trials(int rank, void *argument)
{
    uint64_t seed = *(const uint64_t *)argument, own = hash_add(seed, (uint64_t)rank);
    uint64_t method = seed % (ALGORITHM_COUNT + 2);
    caller *callers = calloc(GROUPS, sizeof *callers);

    if (method < ALGORITHM_COUNT)
        rank_setenv("PLAIT_ALGORITHM", "%s", algorithm_name((algorithm)method));
    rank_setenv("PLAIT_REPRODUCIBLE", "%d", method == ALGORITHM_COUNT);
    for (int i = 0; i < GROUPS; i++) {
        int color = (int)seed_below(&own, (uint64_t)i + 1), key = (int)seed_below(&own, 100);
        caller *by = &callers[i];

        by->job_seed = seed;
        by->group_seed = hash_add(hash_add(seed, (uint64_t)i), (uint64_t)color);
        expect_success(by, i ? plait_split(callers->on, color, key, &by->on)
                             : plait_init(NULL, &by->on));
    }
    for (int i = 0; i < GROUPS; i++)
        rank_check(!pthread_create(&callers[i].thread, NULL, run_caller, &callers[i]), "no thread");
    for (int i = GROUPS - 1; i >= 0; i--) {
        pthread_join(callers[i].thread, NULL);
        expect_success(&callers[i], plait_finalize(callers[i].on));
    }
    free(callers);
    return 0;
}
