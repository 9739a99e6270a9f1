/* Mixture-of-experts training. The hosts are shuffled, and the ranks cut into groups, in which each
 * rank holds one expert.
 *
 * Layers begin at a fixed period, so that every policy is offered the same load. In a layer each
 * rank dispatches its tokens to their top k experts. An expert that has all its tokens sends them
 * back at once, which is the combine. Beside that runs bulk traffic: gradients go round the ranks
 * that hold the same expert, and each rank writes a checkpoint to another host. */
#include "sim/packets/workloads.h"

enum {
    TOKEN_BYTES = 8192, /* 4,096 values of 16 bits */
    BULK_MESSAGE_BYTES = 1 << 20,
};

/* Of the bulk load. The rest is gradients. */
static const double CHECKPOINT_SHARE = 0.25;

typedef struct moe {
    venue at;
    const int *ranks; /* by seat; a group's seats are in a row */
    int *seats;       /* by rank */
    int *popularity;  /* by expert: its place, in the group that is being routed */
    int tokens;       /* of a rank in a layer */
    int layers_begun;
    int64_t period_ns;
} moe;

typedef struct layer {
    int *awaited; /* by seat: dispatches that have yet to come */
    int *tokens;  /* by the sender's seat, and then by expert */
} layer;

/* Posts a bulk message at a fixed period. */
typedef struct source {
    net *over;
    message each;
    int64_t period_ns, until_ns;
} source;

/* ---- Experts ---- */

static int *tokens_of(const moe *self, const layer *in, int seat)
{
    return in->tokens + (size_t)seat * (size_t)self->at.load->experts;
}

static void send_tokens(const moe *self, int from, int to, int count, layer *dispatch)
{
    const message sent = {.from = self->ranks[from],
                          .to = self->ranks[to],
                          .way = WAY_OF_RANK,
                          .level = PRIORITY_LATENCY,
                          .bytes = (size_t)count * TOKEN_BYTES,
                          .tag = dispatch};

    if (count)
        net_send(self->at.over, &sent);
}

/* Each rank starts with its next neighbour, so that not all start with the same one. */
static int peer_of(const moe *self, int seat, int distance)
{
    int experts = self->at.load->experts;

    return seat - seat % experts + (seat + distance) % experts;
}

static void arrived(void *context, const message *whole)
{
    const moe *self = context;
    const layer *in = whole->tag;
    int seat = self->seats[whole->to], experts = self->at.load->experts;

    if (!in || --in->awaited[seat] > 0)
        return;
    for (int distance = 1; distance < experts; distance++) {
        int peer = peer_of(self, seat, distance);

        send_tokens(self, seat, peer, tokens_of(self, in, peer)[seat % experts], NULL);
    }
}

/* Weights fall as in Zipf's law, from 1 to 1 / skew. A token's experts all differ. */
static void route_token(moe *self, int *tokens)
{
    const workload *load = self->at.load;
    int chosen[TOP_K_MAX];

    for (int count = 0; count < load->top_k;) {
        int expert = (int)dice_below(&self->at.luck, (uint64_t)load->experts), known = 0;
        double rarity = 1 + (load->skew - 1.0) * self->popularity[expert] / (load->experts - 1);

        for (chosen[count] = expert; chosen[known] != expert;)
            known++;
        if (known == count && dice_share(&self->at.luck) * rarity < 1) {
            tokens[expert]++;
            count++;
        }
    }
}

static void begin_layer(void *subject)
{
    moe *self = subject;
    net *over = self->at.over;
    int size = self->at.job->size, experts = self->at.load->experts;
    layer *begun = net_allocate(over, sizeof *begun);
    int *numbers = net_allocate(over, (size_t)size * ((size_t)experts + 1) * sizeof *numbers);

    if (!begun || !numbers)
        return;
    *begun = (layer){numbers, numbers + size};
    for (int seat = 0; seat < size; seat++) {
        int *tokens = tokens_of(self, begun, seat);

        if (seat % experts == 0)
            dice_shuffle(&self->at.luck, self->popularity, experts);
        for (int i = 0; i < self->tokens; i++)
            route_token(self, tokens);
        for (int distance = 1; distance < experts; distance++) {
            int peer = peer_of(self, seat, distance);

            begun->awaited[peer] += tokens[peer % experts] > 0;
            send_tokens(self, seat, peer, tokens[peer % experts], begun);
        }
    }
    if (++self->layers_begun < self->at.load->layers)
        net_at(over, self->layers_begun * self->period_ns, begin_layer, self);
}

/* ---- Bulk ---- */

static void post_bulk(void *subject)
{
    source *self = subject;
    int64_t next_ns = net_now_ns(self->over) + self->period_ns;

    net_send(self->over, &self->each);
    if (next_ns < self->until_ns)
        net_at(self->over, next_ns, post_bulk, self);
}

static void add_source(moe *self, int from, int to, double rate_bps)
{
    source *added = rate_bps > 0 ? net_allocate(self->at.over, sizeof *added) : NULL;

    if (!added)
        return;
    *added = (source){self->at.over,
                      {from, to, WAY_OF_RANK, PRIORITY_BULK, .bytes = BULK_MESSAGE_BYTES},
                      (int64_t)MIN(BULK_MESSAGE_BYTES * 8e9 / rate_bps + 1, NET_TIME_MAX_NS),
                      self->at.load->layers * self->period_ns};

    int64_t first_ns = (int64_t)dice_below(&self->at.luck, (uint64_t)added->period_ns);
    net_connect(added->over, &added->each);
    if (first_ns < added->until_ns)
        net_at(added->over, first_ns, post_bulk, added);
}

/* With a single group, there is no other copy of an expert, and gradients go round all hosts. */
static void add_sources(moe *self, const int *keepers, double rate_bps)
{
    int size = self->at.job->size, each = self->at.ranks_per_host;
    int stride = self->at.load->experts < size ? self->at.load->experts : each;

    for (int seat = 0; seat < size; seat++) {
        add_source(self, self->ranks[seat], self->ranks[(seat + stride) % size],
                   (1 - CHECKPOINT_SHARE) * rate_bps);
        add_source(self, keepers[seat], keepers[(seat + each) % size], CHECKPOINT_SHARE * rate_bps);
    }
}

/* ---- Setting up ---- */

/* A rank's share of the slowest host's NICs. */
static double rank_rate_bps(const venue *at)
{
    const fabric *graph = at->job->graph;
    double least_bps = FABRIC_HOST_NICS_MAX * RATE_MAX_BPS;

    for (int rank = 0; rank < at->job->size; rank += at->ranks_per_host) {
        const fabric_host *host = &graph->hosts[at->job->sites[rank]];
        double sum_bps = 0;

        for (int nic = host->first_nic; nic < host->first_nic + host->nic_count; nic++) {
            if (graph->nics[nic].link != FABRIC_NONE)
                sum_bps += arc_rate_bps(graph, nic_arc(graph, nic));
        }
        least_bps = MIN(least_bps, sum_bps);
    }
    return least_bps / at->ranks_per_host;
}

static plait_status check(const venue *at, fault *why)
{
    const workload *load = at->load;
    int each = at->ranks_per_host;

    if (at->job->size % load->experts || load->experts % each || load->experts == each)
        return fault_set(
            why, PLAIT_ERROR_ARGUMENT,
            "--expert-ranks: a group of %d must divide the %d ranks, and fill two or more "
            "hosts of %d",
            load->experts, at->job->size, each);
    if (load->top_k > load->experts)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "--top-k: there are only %d experts",
                         load->experts);
    if (load->bytes < (size_t)load->top_k * TOKEN_BYTES)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "--bytes: one token to %d experts takes %dK",
                         load->top_k, load->top_k * TOKEN_BYTES / 1024);
    return PLAIT_OK;
}

plait_status moe_play(venue *at, fault *why)
{
    const workload *load = at->load;
    int size = at->job->size;
    plait_status status = check(at, why);

    if (status != PLAIT_OK)
        return status;

    int tokens = (int)(load->bytes / TOKEN_BYTES / (size_t)load->top_k);
    double layer_bytes = 2.0 * tokens * load->top_k * TOKEN_BYTES;
    double leaving_bytes = layer_bytes * (1 - (double)at->ranks_per_host / load->experts);
    double rate_bps = rank_rate_bps(at);
    double period_ns = leaving_bytes * 8e9 / (rate_bps * load->expert_percent / 100) + 1;
    double bulk_bytes = leaving_bytes * load->bulk_percent / load->expert_percent;

    if (period_ns * load->layers > NET_TIME_MAX_NS)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "that would take weeks; is a rate wrong?");
    if ((status = net_admit(at->over, (layer_bytes + bulk_bytes) * load->layers * size, why)))
        return status;

    moe *self = net_allocate(at->over, sizeof *self);
    int *numbers = net_allocate(at->over, 2 * (size_t)size * sizeof *numbers);
    const int *ranks = venue_shuffle(at), *keepers = venue_shuffle(at);
    if (!self || !numbers || !ranks || !keepers)
        return fault_no_memory(why);
    *self = (moe){*at, ranks, numbers, numbers + size, tokens, .period_ns = (int64_t)period_ns};
    for (int seat = 0; seat < size; seat++)
        self->seats[ranks[seat]] = seat;
    add_sources(self, keepers, rate_bps * load->bulk_percent / 100);
    net_listen(at->over, (listener){arrived, self});
    net_measure_until(at->over, load->layers * self->period_ns);
    net_at(at->over, 0, begin_layer, self);
    return net_finish(at->over, why);
}
