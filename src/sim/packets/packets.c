#include "sim/packets/packets.h"

#include "sim/packets/workloads.h"

packet_rules packet_rules_default(void)
{
    return (packet_rules){
        .policies = {POLICY_DFS, POLICY_DFS},
        .seed = 1,
        .reorder_bytes = 256 * KIB,
        .reserve_bytes = 128 * KIB,
        /* HPCC's simulator gives a switch of 100 Gbit/s 32 MB. This is that over 32 ports. */
        .switch_bytes = MIB,
        .pfc = true,
        .dcqcn = true,
        /* The one that bench/packets.py most often finds best. */
        .flowlet_gap_ns = 3 * MICROSECOND_NS,
        .inner_rate_bps = 800e9,
        .packets_max = 100000000,
    };
}

workload workload_default(void)
{
    return (workload){.kind = PATTERN_COLLECTIVE,
                      .bytes = MIB,
                      .level = PRIORITY_BULK,
                      .experts = 8,
                      .top_k = 2,
                      .layers = 4,
                      .skew = 2,
                      .expert_percent = 20,
                      .bulk_percent = 50};
}

plait_status packets_simulate(const rehearsal *job, const workload *load, const packet_rules *rules,
                              packet_report *out, fault *why)
{
    static plait_status (*const plays[PATTERN_COUNT])(venue *, fault *) = {
        [PATTERN_COLLECTIVE] = collective_play,
        [PATTERN_MOE] = moe_play,
        [PATTERN_PERMUTATION] = permutation_play,
        [PATTERN_INCAST] = incast_play,
    };
    venue at = {.job = job, .load = load, .luck.seed = hash_add(2, (uint64_t)rules->seed)};
    plait_status status = net_create(job, rules, &at.over, why);

    while (at.ranks_per_host < job->size && job->sites[at.ranks_per_host] == job->sites[0])
        at.ranks_per_host++;
    if (status == PLAIT_OK)
        status = plays[load->kind](&at, why);
    if (status == PLAIT_OK)
        net_report(at.over, out);
    net_free(at.over);
    return status;
}
