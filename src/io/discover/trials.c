#include "io/discover/trials.h"

#include <stdlib.h>

#include "base/units.h"

enum {
    FIRST_SENDERS = 2,
    SENDERS_MAX = 8,
    /* Senders are sought among so many members of the network. */
    CANDIDATES_MAX = 24,
    TRIES_MAX = 4,
    /* One may be a passing loss, or a sender that was held up. */
    EMPTY_TRIES_MAX = 2,
    /* A network is judged slow by so many of its NICs. */
    SAMPLES = 2,
    /* Of a site whose thread is not the limit, and of a core that several sites share. */
    SITE_TRIALS_MAX = 4,
    CORE_TRIALS_MAX = 2,
};

/* A NIC that takes more than this share of what its senders can give may be faster still. */
static const double filled_share = 0.85;
/* Up to this rate, one thread serves several trials with ease. */
static const double easy_bps = 1.5e9;
/* A core moves 1.75 Gbit/s between namespaces; rates stay true while it is less than half busy. */
static const double core_bps = 0.7e9;

typedef struct subject {
    int position; /* among the members */
    int tries;
    bool steady;
    int senders[SENDERS_MAX], sender_count; /* of its latest trial */
    int busy_round;
} subject;

/* A network. */
typedef struct pool {
    int first, size; /* among the members */
    int tried, dead; /* NICs */
    double best_bps;
} pool;

typedef struct machine {
    int cores, sites, load;
} machine;

typedef struct station {
    int machine; /* named by its first site */
    int load;
} station;

struct trials {
    survey *site;
    found_nic *nics;
    subject *subjects; /* by NIC */
    pool *pools;       /* by network */
    int *members;      /* the NICs of one network after another */
    station *stations; /* by site */
    machine *machines;
    int member_count, round;
    double fastest_bps;
    errand *errands;
    int *receivers; /* by errand */
    int errand_count;
};

static void list_members(trials *self, int nic_count)
{
    for (int nic = 0; nic < nic_count; nic++)
        if (self->nics[nic].network != FABRIC_NONE)
            self->pools[self->nics[nic].network].size++;
    for (pool *it = self->pools; it < self->pools + nic_count; it++) {
        it->first = self->member_count;
        self->member_count += it->size;
        it->size = 0;
    }
    /* Backwards, so that rank 0's link, which carries all orders, is not among the samples. */
    for (int nic = nic_count - 1; nic >= 0; nic--) {
        if (self->nics[nic].network == FABRIC_NONE)
            continue;

        pool *home = &self->pools[self->nics[nic].network];

        self->subjects[nic].position = home->size;
        self->members[home->first + home->size++] = nic;
    }
}

static void list_machines(trials *self, const roster *all)
{
    for (int site = 0; site < all->site_count; site++) {
        const member *leader = &all->members[all->leaders[site]];
        int first = all->members[leader->machine].site;

        self->stations[site].machine = first;
        self->machines[first].cores = MAX(leader->cores, 1);
        self->machines[first].sites++;
    }
}

plait_status trials_create(survey *site, trials **out, fault *why)
{
    size_t nics = (size_t)site->found.nic_count + 1, sites = (size_t)site->found.host_count;
    trials *self = malloc(sizeof *self);

    if (!self)
        return fault_no_memory(why);
    *self = (trials){
        .site = site,
        .nics = site->found.nics,
        .subjects = calloc(nics, sizeof *self->subjects),
        .pools = calloc(nics, sizeof *self->pools),
        .members = calloc(nics, sizeof *self->members),
        .stations = calloc(sites, sizeof *self->stations),
        .machines = calloc(sites, sizeof *self->machines),
        .errands = calloc(nics, sizeof *self->errands),
        .receivers = calloc(nics, sizeof *self->receivers),
    };
    if (!self->subjects || !self->pools || !self->members || !self->stations || !self->machines ||
        !self->errands || !self->receivers) {
        trials_free(self);
        return fault_no_memory(why);
    }
    list_members(self, site->found.nic_count);
    list_machines(self, site->all);
    *out = self;
    return PLAIT_OK;
}

void trials_free(trials *self)
{
    if (!self)
        return;
    free(self->subjects);
    free(self->pools);
    free(self->members);
    free(self->stations);
    free(self->machines);
    free(self->errands);
    free(self->receivers);
    free(self);
}

/* ---- Who has room ---- */

static bool is_free(const trials *self, int nic)
{
    bool easy = self->fastest_bps > 0 && self->fastest_bps <= easy_bps;

    return self->subjects[nic].busy_round != self->round &&
           self->stations[self->nics[nic].host].load < (easy ? SITE_TRIALS_MAX : 1);
}

static machine *machine_of(const trials *self, int nic)
{
    return &self->machines[self->stations[self->nics[nic].host].machine];
}

/* Sites on one machine share its cores, which then also do the work of the wires. */
static bool has_core(const trials *self, int nic)
{
    const machine *it = machine_of(self, nic);
    double a_core = self->fastest_bps > 0 ? MIN(core_bps / self->fastest_bps, CORE_TRIALS_MAX) : 1;

    return it->sites == 1 || !it->load || it->load + 1 <= a_core * it->cores;
}

static void occupy(trials *self, int nic)
{
    self->subjects[nic].busy_round = self->round;
    self->stations[self->nics[nic].host].load++;
}

/* ---- Who should send ---- */

/* A NIC that stands for several hears through them all but sends through one, so it has one. */
static int list_candidates(const trials *self, int nic, int out[CANDIDATES_MAX])
{
    const pool *home = &self->pools[self->nics[nic].network];
    bool stands_in = self->site->loose && survey_address(self->site, nic)->porous;
    int count = 0, most = stands_in ? 1 : CANDIDATES_MAX;

    for (int step = 1; step < home->size && count < most; step++) {
        int other = self->members[home->first + (self->subjects[nic].position + step) % home->size];

        if (self->nics[other].host != self->nics[nic].host &&
            self->nics[other].network != FABRIC_NONE)
            out[count++] = other;
    }
    return count;
}

static double supply_bps(const trials *self, const int *senders, int count)
{
    double sum = 0;

    for (int i = 0; i < count; i++)
        sum += self->nics[senders[i]].rate_bps;
    return sum;
}

/* Each gives the number of senders, which it moves to the front; 0 if the trial must wait. */
static int choose_any(const trials *self, int *candidates, int count)
{
    int chosen = 0;

    for (int i = 0; i < count && chosen < FIRST_SENDERS; i++)
        if (is_free(self, candidates[i]))
            candidates[chosen++] = candidates[i];
    return chosen == MIN(count, FIRST_SENDERS) ? chosen : 0;
}

static int choose_fastest(const trials *self, int nic, int *candidates, int count)
{
    const subject *it = &self->subjects[nic];
    double rate_bps = self->nics[nic].rate_bps;
    int chosen = 0;

    for (; chosen < MIN(count, SENDERS_MAX) && supply_bps(self, candidates, chosen) < 4 * rate_bps;
         chosen++) {
        for (int i = chosen + 1; i < count; i++) {
            int other = candidates[i];

            if (self->nics[other].rate_bps > self->nics[candidates[chosen]].rate_bps) {
                candidates[i] = candidates[chosen];
                candidates[chosen] = other;
            }
        }
        if (!is_free(self, candidates[chosen]))
            return 0;
    }
    return filled_share * supply_bps(self, candidates, chosen) >
                   supply_bps(self, it->senders, it->sender_count)
               ? chosen
               : 0;
}

static int choose_senders(const trials *self, int nic, int senders[CANDIDATES_MAX])
{
    const subject *it = &self->subjects[nic];
    const pool *home = &self->pools[self->nics[nic].network];
    int count = list_candidates(self, nic, senders), chosen = 0;

    if (!it->tries || self->nics[nic].rate_bps == 0)
        return choose_any(self, senders, count);
    if (home->tried < home->size || it->tries == TRIES_MAX)
        return 0;
    if (self->nics[nic].rate_bps > filled_share * supply_bps(self, it->senders, it->sender_count))
        chosen = choose_fastest(self, nic, senders, count);
    if (chosen || it->steady)
        return chosen;
    for (; chosen < it->sender_count; chosen++) {
        senders[chosen] = it->senders[chosen];
        if (!is_free(self, senders[chosen]))
            return 0;
    }
    return chosen;
}

/* A cable is measured from one end. */
static void try_nic(trials *self, int nic)
{
    subject *it = &self->subjects[nic];
    pool *home = &self->pools[self->nics[nic].network];
    int senders[CANDIDATES_MAX];

    if ((home->size == 2 && it->position) || !is_free(self, nic) || !has_core(self, nic))
        return;

    int count = choose_senders(self, nic, senders);

    if (!count)
        return;
    if (!it->tries++)
        home->tried += home->size == 2 ? 2 : 1;
    it->sender_count = count;
    occupy(self, nic);
    machine_of(self, nic)->load++;
    for (int i = 0; i < count; i++) {
        it->senders[i] = senders[i];
        occupy(self, senders[i]);
        self->receivers[self->errand_count] = nic;
        self->errands[self->errand_count++] = survey_errand(self->site, nic, senders[i]);
    }
}

/* Tries what fits into the round of the networks that are not known to be slower than given. The
 * NICs that have had the fewest tries go first, after the samples of every network. */
static void fill_round(trials *self, double least_bps)
{
    for (int tries = -1; tries < TRIES_MAX; tries++) {
        for (const int *nic = self->members; nic < self->members + self->member_count; nic++) {
            if (self->nics[*nic].network == FABRIC_NONE)
                continue;

            const pool *home = &self->pools[self->nics[*nic].network];
            /* A cable has one NIC to sample, so a disturbed trial must get its repeat. */
            bool is_slow = home->best_bps < least_bps && home->best_bps > 0 &&
                           (home->size > 2 || tries >= SAMPLES);

            if (self->subjects[*nic].tries == MAX(tries, 0) &&
                (tries < 0 ? home->tried < SAMPLES : !is_slow && (tries || home->best_bps > 0)))
                try_nic(self, *nic);
        }
    }
}

order trials_plan(trials *self)
{
    self->round++;
    self->errand_count = 0;
    for (int site = 0; site < self->site->found.host_count; site++)
        self->stations[site].load = self->machines[site].load = 0;
    fill_round(self, self->fastest_bps / INFER_SLOW_FACTOR);
    if (!self->errand_count)
        fill_round(self, infer_enough_bps(&self->site->found) / INFER_SLOW_FACTOR);
    return (order){.kind = ORDER_PULL, .errands = self->errands, .count = self->errand_count};
}

/* Small frames pass and full ones do not, as through a switch with too small an MTU. */
static void condemn(trials *self, int nic)
{
    pool *home = &self->pools[self->nics[nic].network];

    self->nics[nic].network = FABRIC_NONE;
    if (home->best_bps == 0 && ++home->dead == MIN(SAMPLES, home->size - 1))
        for (int i = 0; i < home->size; i++)
            self->nics[self->members[home->first + i]].network = FABRIC_NONE;
}

/* A disturbance only ever slows a trial, so the best result stands. */
static void learn(trials *self, int nic, const errand *results)
{
    subject *it = &self->subjects[nic];
    found_nic *found = &self->nics[nic];

    if (found->network == FABRIC_NONE)
        return;

    pool *home = &self->pools[found->network];

    it->steady = true;
    for (int i = 0; i < it->sender_count; i++) {
        it->steady &= results[i].steady;
        found->rate_bps = MAX(found->rate_bps, results[i].rate_bps);
    }
    home->best_bps = MAX(home->best_bps, found->rate_bps);
    self->fastest_bps = MAX(self->fastest_bps, found->rate_bps);
    if (home->size == 2)
        self->nics[it->senders[0]].rate_bps = found->rate_bps;
    if (found->rate_bps == 0 && it->tries == EMPTY_TRIES_MAX)
        condemn(self, nic);
}

void trials_cut_short(trials *self)
{
    for (const int *nic = self->members; nic < self->members + self->member_count; nic++)
        if (self->nics[*nic].network != FABRIC_NONE && self->subjects[*nic].tries &&
            self->nics[*nic].rate_bps == 0)
            condemn(self, *nic);
}

void trials_learn(trials *self)
{
    for (int i = 0; i < self->errand_count; i += self->subjects[self->receivers[i]].sender_count)
        learn(self, self->receivers[i], &self->errands[i]);
}
