/* Feeds an engine with calls in flight whatever its peers might send.
 *
 * The input is a script. A frame starts as a copy of one that the engine has sent, and is then
 * edited, so that it reaches past the checks of group and signature. The buffers and payloads are
 * exactly as long as they should be, so that the sanitizer sees any access beyond them. */

#include "group/request.h"
#include "peers.h"

enum {
    RANKS = 3,
    CALLS_MAX = 4,
    PAYLOAD_MAX = 4096
};

typedef struct stage {
    reader script;
    peers others;
    context shared;
    group job;
    int64_t now_ns;

    struct request requests[CALLS_MAX];
    char *buffers[CALLS_MAX][2];
    int call_count;

    frame latest[RANKS];
    uint32_t serials[RANKS];
    arrival coming[RANKS];
    bool landing[RANKS];
} stage;

static void post_call(stage *self)
{
    uint8_t kind = read_u8(&self->script) % (COLLECTIVE_COUNT + 2);
    size_t count = (size_t)read_u8(&self->script) * 3;
    int other = read_u8(&self->script) % RANKS, index = self->call_count++;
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

    head.type = read_u8(&self->script) % (FRAME_TYPE_COUNT + 1);
    head.serial = self->serials[rank]++;
    head.ack = head.freed = 0;
    for (int edits = read_u8(&self->script) % 8; edits; edits--) {
        size_t at = read_u8(&self->script) % sizeof head;

        ((uint8_t *)&head)[at] = read_u8(&self->script);
    }
    if (in_parts || head.length > PAYLOAD_MAX) {
        self->coming[rank].head = head;
        engine_arrive(self->shared.core, rank, &self->coming[rank]);
        self->landing[rank] = true;
        return;
    }

    char *payload = malloc(1 + head.length);
    memset(payload + 1, read_u8(&self->script), head.length);
    engine_deliver(self->shared.core, rank, &head, payload + 1);
    free(payload);
}

static void land_frame(stage *self, int rank)
{
    arrival *come = &self->coming[rank];

    if (come->target)
        memset(come->target, read_u8(&self->script), come->head.length);
    self->landing[rank] = false;
    engine_landed(self->shared.core, rank, come);
}

static void see(peers *others, int rank, const parcel *sent)
{
    stage *self = OWNER_OF(others, stage, others);

    if (sent->head.type != FRAME_ACK)
        self->latest[rank] = sent->head;
}

static void play(stage *self)
{
    while (self->script.left) {
        uint8_t order = read_u8(&self->script);
        int rank = 1 + order % 2;

        if (order < 32 && self->call_count < CALLS_MAX)
            post_call(self);
        else if (order < 40)
            engine_tick(self->shared.core, self->now_ns += 300 * MILLISECOND_NS);
        else if (self->others.is_forgotten[rank])
            continue;
        else if (self->landing[rank])
            land_frame(self, rank);
        else
            send_frame(self, rank, order & 2);
        if (order & 12)
            peers_drain(&self->others, self->shared.core);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int hosts[RANKS] = {0, 0, 1};
    static const bool crowded[RANKS] = {false};
    stage self = {.script = {data, size, false}, .others = {.is_far[2] = true, .see = see}};
    const engine_limits limits = {(size_t)(read_u8(&self.script) % 4) * KIB, 16 * KIB, SECOND_NS,
                                  KIB};
    const pace speed = {256, 2, 0};
    fault why;

    self.shared = (context){.size = RANKS,
                            .hosts = hosts,
                            .crowded = crowded,
                            .wanted = read_u8(&self.script) % (ALGORITHM_COUNT + 1),
                            .grain = {speed, speed, speed, 8 * KIB}};
    if (engine_create(0, RANKS, peers_driver(&self.others), limits, &self.shared.core, &why) !=
            PLAIT_OK ||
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
