/* The findings about what a host allows its ranks. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/doctor/judge.h"
#include "cli/text.h"
#include "fabric/routes.h"

enum {
    /* plait's listeners and event queues, and the program's own files. */
    OTHER_DESCRIPTORS = 256,
    /* Of a rank that relays, for each rank of the job. */
    RELAY_DESCRIPTORS_A_RANK = 3,
    ADVISED_DESCRIPTORS = 65536,
    ADVISED_BUFFER_BYTES = 16 << 20,
};

/* Over loopback, an all-reduce of 16 MiB takes up to 1.3 times as long with half of this as with
 * 4 MiB, and 1.5 times or far more with 64 KiB. */
static const double least_buffer_bytes = 512 << 10;
/* A round trip of 150 us between busy hosts, and as much again for the kernel's overhead. So the
 * usual 4 MiB do for 100 Gbit/s. */
static const double buffer_seconds = 300e-6;

/* What a site's NICs ask of its ranks. */
typedef struct demand {
    int nics;
    double fastest_bps;
} demand;

/* A host by itself is taken for one of a cluster, which will need both transports. */
static bool is_alone(const dossier *facts)
{
    return facts->size == 1 || !facts->site_count;
}

static bool uses_tcp(const dossier *facts, const rank_facts *it)
{
    return it->transports & TRANSPORT_TCP &&
           (is_alone(facts) || facts->site_count > 1 || it->transports == TRANSPORT_TCP);
}

static bool carries_data(const nic_facts *it)
{
    return it->network != FABRIC_NONE && !it->is_spare;
}

/* The scratch has room for each NIC. */
static bool needs_relays(const dossier *facts, ballot *scratch)
{
    int count = 0, votes = 0;

    for (int i = 0; i < facts->nic_count; i++)
        if (carries_data(&facts->nics[i]))
            scratch[count++] = (ballot){(uint64_t)facts->nics[i].network, i};
    return ballots_count(scratch, count, &votes) && votes < facts->site_count;
}

static void judge_descriptors(const dossier *facts, int rank, demand wanted, bool relays,
                              diagnosis *out)
{
    const rank_facts *it = &facts->ranks[rank];
    int ways = MIN(MAX(wanted.nics, relays ? RELAYED_WAYS_MAX + 1 : 1), WAYS_MAX);
    int needed = it->neighbours + (facts->size - it->neighbours) * ways + OTHER_DESCRIPTORS +
                 (relays ? RELAY_DESCRIPTORS_A_RANK * facts->size : 0);

    if (it->descriptors_max && it->descriptors_max < (uint64_t)needed)
        diagnosis_add(out, CHECK_DESCRIPTORS, subject_rank(rank),
                      "may open %" PRIu64 " descriptors, but this job wants %d; raise the hard "
                      "limit to %d: nofile in limits.conf, LimitNOFILE of the launcher's service, "
                      "or docker run --ulimit nofile",
                      it->descriptors_max, needed, MAX(ADVISED_DESCRIPTORS, 2 * needed));
}

static void judge_memory(const dossier *facts, int rank, diagnosis *out)
{
    const rank_facts *it = &facts->ranks[rank];
    int error = it->memory_error;

    if (error && it->transports & TRANSPORT_SHM && (is_alone(facts) || it->neighbours > 1))
        diagnosis_add(out, CHECK_SHARED_MEMORY, subject_rank(rank),
                      "cannot make the shared memory that ranks of a host talk through (%s); %s, "
                      "or set PLAIT_TRANSPORTS=tcp, which is slower",
                      errno_text(error),
                      error == EFBIG ? "lift the limit on files with ulimit -f unlimited"
                      : error == ENOMEM || error == ENOSPC
                          ? "free memory, lift ulimit -v or the container's limit"
                          : "have the sandbox allow memfd_create and Unix sockets");
}

/* More ranks than the machine has cores may be meant. Fewer cores than it has to give are not. */
static void judge_cores(const dossier *facts, int rank, diagnosis *out)
{
    const rank_facts *it = &facts->ranks[rank];

    if (it->cores < MIN(it->neighbours, it->cores_online))
        diagnosis_add(out, CHECK_CORES, subject_rank(rank),
                      "the %d ranks of the host may run on only %d of its %d cores; give each a "
                      "core, with srun --cpus-per-task, mpirun --bind-to none or a larger cpuset",
                      it->neighbours, it->cores, it->cores_online);
}

static void judge_buffers(const dossier *facts, int rank, demand wanted, diagnosis *out)
{
    const rank_facts *it = &facts->ranks[rank];
    const subject who = subject_rank(rank);
    uint64_t needed = (uint64_t)MAX(least_buffer_bytes, wanted.fastest_bps / 8 * buffer_seconds);
    uint64_t advised = ADVISED_BUFFER_BYTES;

    while (advised < 2 * needed)
        advised *= 2;
    if (it->lacks_scaling)
        diagnosis_add(out, CHECK_BUFFERS, who,
                      "TCP's window cannot grow past 64 KiB; run sysctl "
                      "net.ipv4.tcp_window_scaling=1");
    if (it->lacks_tuning && it->receive_bytes_first < needed)
        diagnosis_add(out, CHECK_BUFFERS, who,
                      "TCP's receive buffers stay at their first %" PRIu64
                      " KiB; run sysctl net.ipv4.tcp_moderate_rcvbuf=1",
                      it->receive_bytes_first / KIB);
    if (it->receive_bytes_max && MAX(it->receive_bytes_max, it->receive_bytes_first) < needed)
        diagnosis_add(out, CHECK_BUFFERS, who,
                      "TCP's receive buffers end at %" PRIu64 " KiB, which is too little to keep "
                      "a link busy; run sysctl net.ipv4.tcp_rmem=\"4096 131072 %" PRIu64 "\"",
                      it->receive_bytes_max / KIB, advised);
    if (it->send_bytes_max && it->send_bytes_max < needed)
        diagnosis_add(out, CHECK_BUFFERS, who,
                      "TCP's send buffers end at %" PRIu64 " KiB, which is too little to keep a "
                      "link busy; run sysctl net.ipv4.tcp_wmem=\"4096 16384 %" PRIu64 "\"",
                      it->send_bytes_max / KIB, advised);
}

/* plait leaves the system's choice alone unless that is BBR. */
static bool is_refused_cubic(const rank_facts *it)
{
    return starts_with(it->system_congestion, "bbr") && *it->congestion &&
           strcmp(it->congestion, "cubic") != 0;
}

static void judge_congestion(const dossier *facts, ballot *ballots, diagnosis *out)
{
    int count = 0, votes = 0;

    for (int rank = 0; rank < facts->size; rank++) {
        const rank_facts *it = &facts->ranks[rank];

        if (!it->has_reported || !uses_tcp(facts, it) || !*it->congestion)
            continue;
        if (is_refused_cubic(it))
            diagnosis_add(out, CHECK_CONGESTION, subject_rank(rank),
                          "connections use %s: the system's %s does not suit collectives, and "
                          "plait may not choose cubic; run sysctl "
                          "net.ipv4.tcp_allowed_congestion_control=\"reno cubic %s\", after "
                          "modprobe tcp_cubic if need be",
                          it->congestion, it->system_congestion, it->system_congestion);
        else
            ballots[count++] = (ballot){table_hash(it->congestion), rank};
    }

    const ballot *usual = ballots_count(ballots, count, &votes);

    for (const ballot *it = ballots; usual && it < ballots + count; it++)
        if (it->value != usual->value)
            diagnosis_add(
                out, CHECK_CONGESTION, subject_rank(it->voter),
                "connections use %s, but those of others %s, and the two may share a link "
                "unevenly; run sysctl net.ipv4.tcp_congestion_control=%s",
                facts->ranks[it->voter].congestion, facts->ranks[usual->voter].congestion,
                facts->ranks[usual->voter].congestion);
}

static void list_demands(const dossier *facts, demand *by_site)
{
    for (int i = 0; i < facts->nic_count; i++) {
        const nic_facts *it = &facts->nics[i];
        demand *site = &by_site[facts->ranks[it->rank].site];
        double known_bps = MAX(it->listed_bps, it->rate_bps);

        site->nics += carries_data(it);
        if (carries_data(it) || is_alone(facts))
            site->fastest_bps = MAX(site->fastest_bps, MAX(known_bps, it->driver_bps));
    }
}

void judge_limits(const dossier *facts, diagnosis *out)
{
    demand *demands = calloc((size_t)facts->site_count + 1, sizeof *demands);
    ballot *scratch = calloc((size_t)MAX(facts->size, facts->nic_count), sizeof *scratch);
    bool has_room = demands && scratch, relays = has_room && needs_relays(facts, scratch);

    out->out_of_memory |= !has_room;
    if (has_room) {
        list_demands(facts, demands);
        judge_congestion(facts, scratch, out);
    }
    for (int rank = 0; has_room && rank < facts->size; rank++) {
        const rank_facts *it = &facts->ranks[rank];

        if (!it->has_reported)
            continue;
        judge_cores(facts, rank, out);
        judge_descriptors(facts, rank, demands[it->site], relays, out);
        judge_memory(facts, rank, out);
        if (uses_tcp(facts, it))
            judge_buffers(facts, rank, demands[it->site], out);
    }
    free(scratch);
    free(demands);
}
