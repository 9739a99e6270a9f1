/* Tagged messages between two ranks. */
#include "jobs/jobs.h"

enum {
    RANKS = 4
};

static const size_t counts[] = {0, FEW, MANY};

static void check_envelope(plait_envelope got, int rank, int tag, size_t count)
{
    rank_check(got.rank == rank && got.tag == tag && got.count == count,
               "%zu elements came from rank %d with tag %d", got.count, got.rank, got.tag);
}

/* A shift of 0 sends to this rank itself. */
static void pass_on(plait_comm *world, int shift, size_t count, bool receive_first)
{
    int rank = plait_rank(world), to = (rank + shift) % RANKS,
        from = (rank + RANKS - shift) % RANKS;
    int32_t *send = numbers(rank, count), *recv = allocate(count + 1, sizeof *recv);
    plait_request *request = NULL;
    plait_envelope envelope = {0};

    if (receive_first) {
        must(plait_recv(world, recv, count + 1, PLAIT_INT32, from, 5, &envelope, &request));
        must(plait_send(world, send, count, PLAIT_INT32, to, 5, NULL));
    } else {
        must(plait_send(world, send, count, PLAIT_INT32, to, 5, &request));
        must(plait_recv(world, recv, count + 1, PLAIT_INT32, from, 5, &envelope, NULL));
    }
    must(plait_wait(&request));
    check_envelope(envelope, from, 5, count);
    check_numbers(recv, from, 0, count);
    rank_check(recv[count] == 0, "it wrote past the message");
    free(recv);
    free(send);
}

JOB_TEST(messages_reach_every_rank_and_the_sender_itself, RANKS)
{
    for (int shift = 0; shift < RANKS; shift++) {
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            pass_on(world, shift, counts[i], false);
            pass_on(world, shift, counts[i], true);
        }
    }
}

JOB_TEST(a_tag_picks_its_message_and_the_rest_keep_their_order, 2)
{
    static const struct {
        int tag;
        size_t count;
    } sent[] = {{1, MANY}, {2, FEW}, {1, 3}, {3, MANY - 1}, {2, 0}};
    static const struct {
        int tag, gets;
    } asked[] = {{3, 3}, {2, 1}, {PLAIT_ANY_TAG, 0}, {PLAIT_ANY_TAG, 2}, {2, 4}};
    plait_request *requests[COUNT_OF(sent)] = {0};
    int32_t *data = numbers(rank, MANY + COUNT_OF(sent));

    for (size_t i = 0; rank == 0 && i < COUNT_OF(sent); i++)
        must(plait_send(world, data + i, sent[i].count, PLAIT_INT32, 1, sent[i].tag, &requests[i]));
    for (size_t i = 0; rank == 1 && i < COUNT_OF(asked); i++) {
        int gets = asked[i].gets;
        plait_envelope envelope = {0};

        must(plait_recv(world, data, MANY, PLAIT_INT32, 0, asked[i].tag, &envelope, NULL));
        check_envelope(envelope, 0, sent[gets].tag, sent[gets].count);
        check_numbers(data, 0, (size_t)gets, envelope.count);
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        must(plait_wait(&requests[i]));
    free(data);
}

/* The senders leave when they are done, and send more than may be held for a receiver. */
JOB_TEST(a_receive_from_any_rank_takes_each_senders_messages_in_order, RANKS)
{
    enum {
        EACH = 2000
    };
    int32_t *data = numbers(rank, FEW + EACH);
    int next_tags[RANKS] = {0};

    for (int tag = 0; rank != 0 && tag < EACH; tag++)
        must(plait_send(world, data + tag, FEW, PLAIT_INT32, 0, tag, NULL));
    for (int i = 0; rank == 0 && i < (RANKS - 1) * EACH; i++) {
        plait_envelope got = {0};

        must(plait_recv(world, data, FEW, PLAIT_INT32, PLAIT_ANY_RANK, PLAIT_ANY_TAG, &got, NULL));
        rank_check(got.rank > 0 && got.rank < RANKS, "it came from rank %d", got.rank);
        check_envelope(got, got.rank, next_tags[got.rank]++, FEW);
        check_numbers(data, got.rank, (size_t)got.tag, FEW);
    }
    free(data);
}

JOB_TEST(a_receive_from_any_rank_fails_when_all_others_have_left, RANKS)
{
    int32_t data = 0;

    rank_barrier(RANKS);
    if (rank == 0)
        must_fail(plait_recv(world, &data, 1, PLAIT_INT32, PLAIT_ANY_RANK, 0, NULL, NULL),
                  PLAIT_ERROR_PEER, "left");
}

JOB_TEST(messages_stay_in_their_group_and_use_its_ranks, 2)
{
    plait_comm *reversed = NULL;
    plait_envelope envelope = {0};
    int32_t data = 0;

    must(plait_split(world, 0, -rank, &reversed));
    if (rank == 0) {
        must(plait_send(world, &(int32_t){10}, 1, PLAIT_INT32, 1, 0, NULL));
        must(plait_send(reversed, &(int32_t){20}, 1, PLAIT_INT32, 0, 0, NULL));
    } else {
        must(plait_recv(reversed, &data, 1, PLAIT_INT32, PLAIT_ANY_RANK, 0, &envelope, NULL));
        check_envelope(envelope, 1, 0, 1);
        rank_check(data == 20, "the subgroup got %d", data);
        must(plait_recv(world, &data, 1, PLAIT_INT32, 0, 0, NULL, NULL));
        rank_check(data == 10, "the job got %d", data);
    }
    must(plait_finalize(reversed));
}

static void send_what_does_not_fit(plait_comm *world, size_t count, size_t room, plait_dtype dtype,
                                   const char *text)
{
    int32_t *data = numbers(plait_rank(world), count);
    plait_comm *pair = NULL;
    plait_status status = PLAIT_OK;

    must(plait_split(world, 0, 0, &pair));
    if (plait_rank(pair) == 1)
        status = plait_recv(pair, data, room, dtype, 0, 0, NULL, NULL);
    else if ((status = plait_send(pair, data, count, PLAIT_INT32, 1, 0, NULL)) == PLAIT_OK)
        status = plait_barrier(pair, NULL);
    must_fail(status, PLAIT_ERROR_MISMATCH, text, named(0), named(1));
    check_numbers(data, plait_rank(world), 0, count);
    must(plait_finalize(pair));
    free(data);
}

JOB_TEST(a_message_that_is_too_long_or_of_another_type_fails_both_ends, 2)
{
    send_what_does_not_fit(world, FEW, 99, PLAIT_INT32, "at most 99 int32");
    send_what_does_not_fit(world, MANY, 99, PLAIT_INT32, "at most 99 int32");
    send_what_does_not_fit(world, FEW, FEW, PLAIT_FLOAT32, "float32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(messages_reach_every_rank_and_the_sender_itself),
        OVER_BOTH(a_tag_picks_its_message_and_the_rest_keep_their_order),
        OVER_BOTH(a_receive_from_any_rank_takes_each_senders_messages_in_order),
        OVER_BOTH(a_receive_from_any_rank_fails_when_all_others_have_left),
        OVER_BOTH(messages_stay_in_their_group_and_use_its_ranks),
        OVER_BOTH(a_message_that_is_too_long_or_of_another_type_fails_both_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
