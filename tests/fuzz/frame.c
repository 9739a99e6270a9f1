/* Feeds an engine with calls in flight whatever its peers might send.
 *
 * The input is a script. A frame starts as a copy of one that the engine has sent, and is then
 * edited, so that it reaches past the checks of group and signature. The buffers and payloads are
 * exactly as long as they should be, so that the sanitizer sees any access beyond them. */
#include <stdlib.h>

#include "group/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    RANKS = 3,
    CALLS_MAX = 4,
    PAYLOAD_MAX = 4096
};

typedef struct stage {
    const uint8_t *script, *end;
    context shared;
    group job;
    int64_t now_ns;

    struct request requests[CALLS_MAX];
    char *buffers[CALLS_MAX][2];
    int call_count;

    frame latest[RANKS];
    uint32_t serials[RANKS];
    arrival coming[RANKS];
    bool landing[RANKS], forgotten[RANKS];
} stage;

static uint8_t next_byte(stage *self)
{
    return self->script < self->end ? *self->script++ : 0;
}

static void copy(void *owner, void *to, const void *from, size_t bytes, bool cold)
{
    (void)cold, (void)owner;
    memcpy(to, from, bytes);
}

static void reduce(void *owner, const reduction *job)
{
    (void)owner;
    reduce_run(job);
}

static const char *host_name(void *owner, int rank)
{
    (void)owner;
    return rank == 2 ? "far" : "near";
}

static bool is_lossless(void *owner, int rank)
{
    (void)owner;
    return rank != 2;
}

static void forget(void *owner, int rank)
{
    ((stage *)owner)->forgotten[rank] = true;
}

static void post_call(stage *self)
{
    uint8_t kind = next_byte(self) % (COLLECTIVE_COUNT + 2);
    size_t count = (size_t)next_byte(self) * 3;
    int other = next_byte(self) % RANKS, index = self->call_count++;
    bool many[2] = {kind == COLLECTIVE_REDUCE_SCATTER || kind == COLLECTIVE_SCATTER,
                    kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_GATHER};
    char *buffers[2];
    fault why;

    for (int i = 0; i < 2; i++)
        buffers[i] =
            calloc(1, 1 + count * 4 * (many[i] || kind == COLLECTIVE_ALLTOALL ? RANKS : 1));
    memcpy(self->buffers[index], buffers, sizeof buffers);
    if (kind < COLLECTIVE_COUNT) {
        const call given = {.kind = kind,
                            .send.base = buffers[0] + 1,
                            .recv.base = buffers[1] + 1,
                            .count = kind == COLLECTIVE_BARRIER ? 0 : count,
                            .dtype = PLAIT_INT32,
                            .root = collective_has_root(kind) ? other : 0};

        request_collective(&self->job, &given, false, &self->requests[index], &why);
    } else {
        bool sending = kind == COLLECTIVE_COUNT;
        const post given = {sending, buffers[0] + 1, count, PLAIT_INT32, other - !sending, 0, NULL};

        request_message(&self->job, &given, &self->requests[index], &why);
    }
}

static void send_frame(stage *self, int rank, bool in_parts)
{
    frame head = self->latest[rank];

    head.type = next_byte(self) % (FRAME_TYPE_COUNT + 1);
    head.serial = self->serials[rank]++;
    head.ack = head.freed = 0;
    for (int edits = next_byte(self) % 8; edits; edits--) {
        size_t at = next_byte(self) % sizeof head;

        ((uint8_t *)&head)[at] = next_byte(self);
    }
    if (in_parts || head.length > PAYLOAD_MAX) {
        self->coming[rank].head = head;
        engine_arrive(self->shared.core, rank, &self->coming[rank]);
        self->landing[rank] = true;
        return;
    }

    char *payload = malloc(1 + head.length);
    memset(payload + 1, next_byte(self), head.length);
    engine_deliver(self->shared.core, rank, &head, payload + 1);
    free(payload);
}

static void land_frame(stage *self, int rank)
{
    arrival *come = &self->coming[rank];

    if (come->target)
        memset(come->target, next_byte(self), come->head.length);
    self->landing[rank] = false;
    engine_landed(self->shared.core, rank, come);
}

static void drain(stage *self)
{
    engine *core = self->shared.core;

    do {
        for (int rank; (rank = engine_next_addressee(core)) >= 0;) {
            for (parcel *out;
                 !self->forgotten[rank] && (out = engine_take(core, rank, 0, ALL_WAYS));) {
                if (out->head.type != FRAME_ACK)
                    self->latest[rank] = out->head;
                engine_sent(core, rank, out);
            }
        }
    } while (engine_work(core));
}

static void play(stage *self)
{
    while (self->script < self->end) {
        uint8_t order = next_byte(self);
        int rank = 1 + order % 2;

        if (order < 32 && self->call_count < CALLS_MAX)
            post_call(self);
        else if (order < 40)
            engine_tick(self->shared.core, self->now_ns += 300 * MILLISECOND_NS);
        else if (self->forgotten[rank])
            continue;
        else if (self->landing[rank])
            land_frame(self, rank);
        else
            send_frame(self, rank, order & 2);
        if (order & 12)
            drain(self);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int hosts[RANKS] = {0, 0, 1};
    static const bool crowded[RANKS] = {false};
    stage self = {.script = data, .end = data + size};
    const engine_driver driver = {&self,       copy,   reduce,         host_name,
                                  is_lossless, forget, .phantom = NULL};
    const engine_limits limits = {(size_t)(next_byte(&self) % 4) * KIB, 16 * KIB, SECOND_NS, KIB};
    const pace speed = {256, 2, 0};
    fault why;

    self.shared = (context){.size = RANKS,
                            .hosts = hosts,
                            .crowded = crowded,
                            .wanted = next_byte(&self) % (ALGORITHM_COUNT + 1),
                            .grain = {speed, speed, speed, 8 * KIB}};
    if (engine_create(0, RANKS, driver, limits, &self.shared.core, &why) != PLAIT_OK ||
        group_open_job(&self.shared, 2 * SECOND_NS, &self.job, &why) != PLAIT_OK)
        abort();
    for (int rank = 1; rank < RANKS; rank++) {
        self.latest[rank].group = self.job.id;
        engine_meet(self.shared.core, rank);
    }
    play(&self);
    group_end(&self.job, &(fault){PLAIT_ERROR_ABORTED, "the script is over"});
    group_close(&self.job);
    engine_free(self.shared.core);
    bins_clear(&self.shared.memory);
    for (int i = 0; i < self.call_count; i++) {
        free(self.buffers[i][0]);
        free(self.buffers[i][1]);
    }
    return 0;
}
