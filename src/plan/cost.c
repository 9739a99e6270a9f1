#include "plan/cost.h"

typedef struct medium {
    double latency_s;  /* for each hop */
    double overhead_s; /* of CPU, for each message */
    double byte_s;     /* of CPU */
} medium;

/* Every constant of the model is here. Those of shared memory and of sums are fitted to all-reduce
 * on 2 and 8 ranks of an AMD EPYC, as is TCP's overhead, on loopback. TCP's latency and rate are
 * estimates for a network of 25 Gbit/s. */
static const medium SHARED_MEMORY = {
    .latency_s = 0.3e-6, .overhead_s = 0.15e-6, .byte_s = 1 / 25e9};
static const medium TCP = {.latency_s = 8e-6, .overhead_s = 3e-6, .byte_s = 1 / 3e9};
/* Of TCP's time for a byte, when a rank does not send and receive at once: 150 us against 200. */
static const double ONE_WAY_SHARE = 0.75;
static const double NIC_BYTE_S = 1 / 3e9;
static const double INCAST_SLOWDOWN = 1.25;
static const double OPERAND_BYTE_S = 1 / 80e9;
/* What a relay must have before it passes anything on. */
static const double CHUNK_BYTES = 128 * 1024;
/* On a known fabric a chunk keeps a link busy for this long, many times a message's overhead.
 * On the lab's slow links, half the least cost 1% in overhead, and twice the least up to 6%. */
static const double CHUNK_S = 50e-6;
static const double LEAST_CHUNK_BYTES = 16 * 1024, MOST_CHUNK_BYTES = 512 * 1024;
/* In the lab, a window under 4 left a central server idle at times. With 8 spare rounds, queues
 * grew and a torus lost 7%. */
static const double SPARE_ROUNDS = 2, LEAST_WINDOW = 4;
/* Of one block, in all open rounds. A sum needs about as much scratch. */
static const double OPEN_BYTES = 15 * 1024 * 1024;
/* In a crowded group each hop waits for a turn on a core, and ranks pay for each other's work. */
static const double CROWDED_HOP_S = 4e-6;
static const double CROWDED_RANKS_PER_CORE = 4;
/* When all talk to all, their rings overflow the cache: 900 us against 640 for 8 ranks and 1 MiB.
 */
static const double CROWDED_EXCHANGE_SLOWDOWN = 1.4;

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

static double message_seconds(const medium *over, double bytes)
{
    return over->overhead_s + bytes * over->byte_s;
}

static double nic_byte_s(const census *group)
{
    return group->rate_bps > 0 ? 8 * group->hops / group->rate_bps : NIC_BYTE_S;
}

static double waiting_seconds(const census *group, const phase *work)
{
    double hops = work->near_hops + work->far_hops;
    double seconds = work->near_hops * SHARED_MEMORY.latency_s +
                     work->far_hops * larger(1, group->hops) * TCP.latency_s;

    if (work->relayed && hops > 1) {
        double chunk = smaller(work->message_bytes, CHUNK_BYTES);
        double crossing =
            work->near_hops * message_seconds(&SHARED_MEMORY, chunk) +
            work->far_hops * larger(message_seconds(&TCP, chunk), chunk * nic_byte_s(group));

        /* One hop is already paid for as work. */
        seconds += crossing * (hops - 1) / hops;
    }
    return group->crowded ? seconds + hops * CROWDED_HOP_S : seconds;
}

static double working_seconds(const census *group, const phase *work)
{
    double bytes = work->message_bytes;
    double seconds =
        work->near_messages * message_seconds(&SHARED_MEMORY, bytes) +
        work->far_messages * message_seconds(&TCP, work->one_way ? ONE_WAY_SHARE * bytes : bytes) +
        work->operands * bytes * OPERAND_BYTE_S;

    return group->crowded ? seconds * larger(1, (1 - work->idle) * CROWDED_RANKS_PER_CORE)
                          : seconds;
}

double cost_of(const census *group, phase work)
{
    double nic_s = work.nic_messages * work.message_bytes * nic_byte_s(group);

    if (work.incast)
        nic_s *= INCAST_SLOWDOWN;
    return waiting_seconds(group, &work) + larger(working_seconds(group, &work), nic_s);
}

double cost_near_hop_s(void)
{
    return SHARED_MEMORY.latency_s + SHARED_MEMORY.overhead_s;
}

double cost_far_message_s(void)
{
    return TCP.overhead_s;
}

double cost_far_hop_s(double links_s)
{
    return TCP.latency_s + links_s;
}

double cost_way_s(way taken)
{
    return taken.hop_count * cost_far_hop_s(0) + (double)taken.latency_ns / 1e9;
}

/* The window holds the rounds that the links pass while one makes its whole way. */
void cost_set_pace(const census *group, collective kind, profile *plan)
{
    /* In reduce-scatter a rank may hold a share and a sum of every block. */
    double open_bytes = OPEN_BYTES / (kind == COLLECTIVE_REDUCE_SCATTER ? 2 * group->size : 1);
    double chunk_bytes =
        larger(LEAST_CHUNK_BYTES, smaller(group->rate_bps / 8 * CHUNK_S, MOST_CHUNK_BYTES));
    double slice_bytes = chunk_bytes / plan->message_blocks;
    double under_way =
        (plan->latency_s + plan->path_s * slice_bytes) / (plan->link_s * slice_bytes);

    double roomy =
        smaller(larger(LEAST_WINDOW, SPARE_ROUNDS + 2 * under_way), open_bytes / slice_bytes);

    plan->window = plan->fenced ? 1 : (uint32_t)smaller(larger(roomy, 2 + under_way), 32);
    plan->slice_bytes = plan->fenced ? 1e15 : smaller(slice_bytes, open_bytes / plan->window);
}

/* Rounds follow each other as fast as the busiest link, the busiest rank and the window allow. The
 * last one must then make its whole way. */
double cost_on_fabric(const profile *plan, double block_bytes)
{
    double rounds = larger(1, block_bytes / plan->slice_bytes), bytes = block_bytes / rounds;
    double busy_s = larger(plan->link_s * bytes, plan->messages * TCP.overhead_s);
    double whole_way_s = plan->latency_s + larger(busy_s, plan->path_s * bytes);

    return (rounds - 1) * larger(busy_s, whole_way_s / plan->window) + whole_way_s;
}

phase phase_star(const census *group, double message_bytes, bool sums)
{
    int strangers = group->size - group->fewest;

    return (phase){.message_bytes = message_bytes,
                   .near_hops = group->hosts == 1,
                   .far_hops = group->hosts > 1,
                   .near_messages = group->fewest - 1,
                   .far_messages = strangers,
                   .nic_messages = strangers,
                   .operands = sums ? group->size + 1 : 0,
                   .idle = 1 - 1.0 / group->size,
                   .one_way = true,
                   .incast = sums && group->hosts > 2};
}

phase phase_exchange(const census *group, double message_bytes, bool sums)
{
    phase work = phase_star(group, message_bytes, sums);

    work.nic_messages = (double)group->most * (group->size - group->most);
    work.idle = 0;
    work.one_way = false;
    work.near_messages *= group->crowded ? CROWDED_EXCHANGE_SLOWDOWN : 1;
    work.incast = group->hosts > 2;
    return work;
}

phase phase_pairs(const census *group, int distance, double message_bytes, bool sums)
{
    /* Pairs stay at home only if every host holds whole runs of twice the distance. */
    bool far = group->hosts > 1 && (group->fewest != group->most || group->most % (2 * distance));

    return (phase){.message_bytes = message_bytes,
                   .near_hops = !far,
                   .far_hops = far,
                   .near_messages = !far,
                   .far_messages = far,
                   .nic_messages = far ? smaller(distance, group->most) : 0,
                   .operands = sums ? PAIR_OPERANDS : 0};
}
