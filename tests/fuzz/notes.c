/* Feeds a rank whatever notes its peers might send. It is shrinking, is a learner, waits in
 * barriers whose lateness it follows, and compares clocks for a trace.
 *
 * The input is a script. A note starts as a copy of one that the rank has sent, turned round, and
 * is then edited, so that it reaches past the checks of group and length. */

#include "fabric/file.h"
#include "group/wildfire/state.h"
#include "io/clock.h"
#include "member/lateness.h"
#include "member/state.h"
#include "peers.h"
#include "record/clocks.h"

enum {
    RANKS = 4,
    OWN_RANK = 1,
    NOTE_MAX = 80,
    CALLS_MAX = CIRCLE_CALLS + 2,
    /* A note of lateness of this type holds a rank, its calls and its time. */
    TOTALS_TYPE = 1,
    TOTAL_BYTES = 20,
};

typedef struct scene {
    reader script;
    peers others;
    context shared;
    group job, learners, waiters;
    wildfire *fire;
    uint64_t round;
    float weights[4], mean[4];
    chore ended;
    int64_t now_ns;

    lateness *late;
    circle followed;
    struct request barriers[CALLS_MAX];
    stay stays[CALLS_MAX];
    int call_count;
    trace *file;
    clocks timing;

    uint8_t latest[TOPIC_COUNT][NOTE_MAX], latest_bytes[TOPIC_COUNT];
} scene;

static void do_nothing(chore *due)
{
    (void)due;
}

static int64_t read_clock(void *owner)
{
    return ((scene *)owner)->now_ns;
}

/* Whatever it is told, a rank is blamed only for time that has passed. */
static void blame(void *owner, uint64_t id, uint32_t sequence, int64_t from_ns, int64_t ns)
{
    (void)id, (void)sequence;
    if (from_ns < 0 || ns <= 0 || from_ns + ns > read_clock(owner) ||
        lateness_totals(((scene *)owner)->late)[OWN_RANK].ns > (uint64_t)read_clock(owner))
        abort();
}

static void enter_barrier(scene *self)
{
    static const call barrier = {.kind = COLLECTIVE_BARRIER, .dtype = PLAIT_UINT8};
    struct request *made = &self->barriers[self->call_count];
    fault why;

    if (self->call_count < CALLS_MAX &&
        request_collective(&self->waiters, &barrier, false, made, &why) == PLAIT_OK)
        stay_begin(self->late, &self->stays[self->call_count++], &self->followed, &made->collective,
                   self->now_ns);
}

static void pass_time(scene *self)
{
    engine_tick(self->shared.core, self->now_ns += 100 * MILLISECOND_NS);
    lateness_advance(self->late, self->now_ns);
    clocks_advance(&self->timing, self->timing.origin_ns + self->now_ns);
}

static void send_note(scene *self, int rank)
{
    uint8_t about = read_u8(&self->script) % TOPIC_COUNT, length = read_u8(&self->script);
    uint8_t bytes = length < 2 * NOTE_MAX ? length % NOTE_MAX : self->latest_bytes[about];
    uint8_t draft[NOTE_MAX];

    memcpy(draft, self->latest[about], NOTE_MAX);
    if (about == TOPIC_AGREEMENT) {
        store_u16(draft + offsetof(note_head, from), (uint16_t)rank);
        store_u16(draft + offsetof(note_head, to), OWN_RANK);
        draft[offsetof(note_head, kind)] = read_u8(&self->script) % (NOTE_KIND_COUNT + 1);
    }
    if (about == TOPIC_WILDFIRE) {
        store_u16(draft + offsetof(word, from), (uint16_t)rank);
        draft[offsetof(word, kind)] = read_u8(&self->script) % (WORD_KIND_COUNT + 1);
        draft[offsetof(word, count)] =
            (uint8_t)((MAX(bytes, sizeof(word)) - sizeof(word)) / sizeof(place));
    }
    /* The rank sends totals only once it has any, so these are made up. */
    if (about == TOPIC_LATENESS && read_u8(&self->script) % 2) {
        memset(draft, 0, NOTE_MAX);
        draft[0] = TOTALS_TYPE;
        draft[1] = (uint8_t)rank;
        draft[TOTAL_BYTES - read_u8(&self->script) % 8] = 1;
        bytes = (uint8_t)(length % 2 ? bytes : 1 + TOTAL_BYTES);
    }
    for (int edits = read_u8(&self->script) % 6; edits; edits--) {
        size_t at = read_u8(&self->script) % NOTE_MAX;

        draft[at] = read_u8(&self->script);
    }

    uint8_t *note = malloc(bytes + 1);
    memcpy(note + 1, draft, bytes);
    engine_deliver(self->shared.core, rank,
                   &(frame){.type = FRAME_NOTE, .step = about, .length = bytes}, note + 1);
    free(note);
}

static void see(peers *others, int rank, const parcel *sent)
{
    scene *self = OWNER_OF(others, scene, others);

    size_t about = sent->head.step;

    (void)rank;
    if (sent->head.type != FRAME_NOTE)
        return;
    self->latest_bytes[about] = (uint8_t)MIN(sent->head.length, NOTE_MAX);
    memcpy(self->latest[about], sent->payload, self->latest_bytes[about]);
}

static void play(scene *self)
{
    engine *core = self->shared.core;

    for (peers_drain(&self->others, core); self->script.left; peers_drain(&self->others, core)) {
        uint8_t order = read_u8(&self->script);
        int rank = (OWN_RANK + 1 + order % (RANKS - 1)) % RANKS;

        if (order < 16)
            pass_time(self);
        else if (order < 32 && order % 2 && !wildfire_is_busy(self->fire))
            wildfire_begin(self->fire, &(wildfire_round){self->round++, self->weights, self->mean,
                                                         self->now_ns, 0, SECOND_NS / 4});
        else if (order < 32)
            engine_lose_peer(core, rank, (fate)(FATE_EXITED + order / 2 % 4),
                             &(fault){PLAIT_ERROR_PEER, "it is gone"});
        else if (order < 48)
            enter_barrier(self);
        else if (!self->others.is_forgotten[rank])
            send_note(self, rank);
    }
}

static void close_group(group *done)
{
    group_end(done, &(fault){PLAIT_ERROR_ABORTED, "the script is over"});
    group_close(done);
}

/* The trace is never opened, so it stays in memory. The clocks read the real time, which is made to
 * be later than the script's, so that an answer can follow its question. */
static void start_recording(scene *self, const int *ranks)
{
    engine *core = self->shared.core;
    int64_t origin_ns = clock_now_ns() - 1000 * SECOND_NS;
    fault why;

    if (group_open_listed(&self->job, ranks, RANKS, &self->waiters, &why) ||
        lateness_create(&(lateness_setup){core, RANKS, self, read_clock, blame}, &self->late,
                        &why) ||
        trace_create(OWN_RANK, origin_ns, 4 * KIB, &self->file, &why))
        abort();
    circle_open(self->late, &self->followed, self->waiters.home, self->waiters.id);
    clocks_start(&self->timing, core, self->file, origin_ns);
    self->now_ns = SECOND_NS; /* so that its first call can be late */
}

static void stop_recording(scene *self)
{
    bool stragglers[RANKS];

    lateness_name_stragglers(lateness_totals(self->late), RANKS, self->now_ns, stragglers);
    close_group(&self->waiters);
    lateness_free(self->late);
    trace_free(self->file, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int hosts[RANKS] = {0, 1, 2, 3};
    static const bool crowded[RANKS] = {false};
    static fabric *graph;
    static routes *ways;
    scene self = {.script = {data, size, false}, .others = {.see = see}, .ended.run = do_nothing};
    context *shared = &self.shared;
    group survivors;
    fault why;

    if (!graph && (fabric_load("ring:4@1Gbit", &graph, &why) || routes_create(graph, &ways, &why)))
        abort();
    list_init(&self.ended.link);
    *shared = (context){.rank = OWN_RANK,
                        .size = RANKS,
                        .hosts = hosts,
                        .crowded = crowded,
                        .graph = graph,
                        .ways = ways,
                        .sites = hosts,
                        .grain = tuning_default()};
    if (engine_create(OWN_RANK, RANKS, peers_driver(&self.others), tuning_limits(RANKS, SECOND_NS),
                      &shared->core, &why) ||
        council_create(shared->core, &shared->assembly, &why) ||
        health_create(shared->core, graph, &shared->wellbeing, &why) ||
        group_open_job(shared, SECOND_NS, &self.job, &why) ||
        group_begin_shrink(&self.job, &self.ended, &why))
        abort();

    const wildfire_rules rules = {
        read_u8(&self.script) % 3, 2, 0, 4, PLAIT_FLOAT32, &self.ended, &self.ended};
    if (group_open_listed(&self.job, hosts, RANKS, &self.learners, &why) ||
        wildfire_create(&self.learners, &rules, &self.fire, &why))
        abort();
    start_recording(&self, hosts);
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank != OWN_RANK)
            engine_meet(shared->core, rank);
    }
    play(&self);
    stop_recording(&self);
    if (agreement_has_ended(self.job.shrinking) && !group_open_shrunk(&self.job, &survivors, &why))
        close_group(&survivors);
    group_end(&self.learners, &(fault){PLAIT_ERROR_ABORTED, "the script is over"});
    wildfire_free(self.fire);
    group_close(&self.learners);
    close_group(&self.job);
    council_free(shared->assembly);
    health_free(shared->wellbeing);
    engine_free(shared->core);
    bins_clear(&shared->memory);
    return 0;
}
