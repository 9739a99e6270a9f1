/* What the controller's files share.
 *
 * Letters only change the records and stir the controller. Its tick then sweeps them all, and that
 * is where leases begin and are recalled. So a step that fails is simply tried again. */
#ifndef PLAIT_POOL_CONTROLLER_STATE_H
#define PLAIT_POOL_CONTROLLER_STATE_H

#include <inttypes.h>

#include "pool/controller/records.h"

#define ID_FORMAT "%016" PRIx64

/* For what failed for want of memory. */
#define RETRY_NS (100 * MILLISECOND_NS)
/* An aggregator redials four times a second and a worker twice, so each has had a few tries. */
#define RETURN_NS (1500 * MILLISECOND_NS)
/* By then a cord whose other end is dead has fallen silent, so one that lasts is alive. */
#define CONTEST_NS (CORD_SILENCE_NS + 6 * CORD_BEAT_NS)
/* Longer than a dial and an aggregator's wait for lanes together: such a lease has worked. */
#define LASTING_NS (5 * SECOND_NS)

enum {
    TEAMS_MAX = 256,          /* of a tenant; each sweep looks at them all */
    BIDS_AT_FIRST = 32,       /* of a tenant, until the allocator is seen to be quick with more */
    SITE_BOOKINGS_MAX = 4096, /* bounds what an aggregator can make the controller remember */
};

struct controller {
    controller_setup setup;
    station cords;
    routes *ways;
    site *sites;
    account *accounts, *staff; /* the latter is the operator's, which comes last */
    tenant staff_terms;
    list lobby, queue;
    int common_cords, common_cords_taken; /* that are reserved for nobody */
    uint32_t next_booking;

    /* Its own clock leaves out the time in which it did not run, and could hear nobody. */
    int64_t now_ns, read_ns;
    int64_t due_ns;  /* of the next sweep */
    bool is_settled; /* it has waited for the holders of older leases */

    int bids_max; /* of a tenant */
    int64_t rested_ns;
    uint64_t allocation_count;
    int64_t allocation_ns;
};

/* ---- controller.c ---- */

void controller_read_clock(controller *self);
/* Whether that time has come. If not, there will be a sweep then. */
bool controller_has_reached(controller *self, int64_t time_ns);
/* For what a caller can cause at will. Each account gets only so many lines a second. */
void account_log(controller *self, account *about, log_level level, const char *format, ...)
    PRINTF_LIKE(4);
/* The allocator must run again. */
void account_announce(controller *self, account *changed);

static inline void controller_stir(controller *self)
{
    self->due_ns = self->now_ns;
}

/* Limits a rate. Something may happen when the time has reached `next_ns`, and then pushes that on
 * by its cost. Quiet times save up for a burst. */
static inline void pace_charge(int64_t *next_ns, int64_t now_ns, int64_t cost_ns, int64_t burst_ns)
{
    *next_ns = MAX(*next_ns, now_ns - burst_ns) + cost_ns;
}

static inline bool pace_allows(int64_t *next_ns, int64_t now_ns, int64_t cost_ns, int64_t burst_ns)
{
    if (now_ns < *next_ns)
        return false;
    pace_charge(next_ns, now_ns, cost_ns, burst_ns);
    return true;
}

/* ---- callers.c ---- */

plait_status callers_share_cords(controller *self, fault *why);
void callers_sweep(controller *self);
void callers_enter(caller *who, caller_state state, int64_t patience_ns);
void callers_refuse(caller *who, const char *format, ...) PRINTF_LIKE(2);
/* Closes its cord, takes it from its place and frees it. */
void callers_drop(caller *who, const char *reason);

/* ---- sites.c ---- */

const char *sites_hear(caller *from, int about, const void *letter, size_t bytes);
/* For a waiting caller. False if the place is still taken. It may drop the caller. */
bool sites_try_place(caller *who);
void sites_lose(caller *keeper, const char *reason);
bool sites_are_all_ready(const controller *self);

static inline int site_index(const controller *self, const site *which)
{
    return (int)(which - self->sites);
}

static inline const char *site_name(const controller *self, const site *which)
{
    return self->setup.graph->aggregators[site_index(self, which)].name;
}

/* ---- teams.c ---- */

const char *teams_hear(caller *from, int about, const void *letter, size_t bytes);
/* For a waiting caller. False if the place is still taken. */
bool teams_try_place(caller *who);
void teams_lose(caller *member, const char *reason);
team *teams_find(const account *owner, uint64_t id);
void teams_sweep(controller *self);
void teams_drop_portion(team *which);

/* ---- setbacks.c ---- */

void setbacks_shun(controller *self, team *which, int aggregator);
/* Its lease has ended, and was not recalled. */
void setbacks_note_break(controller *self, team *which, int64_t lasted_ns);
void setbacks_note_sums(controller *self, team *which);
void setbacks_sweep(controller *self, team *which);
/* Lists the aggregators that it cannot use now. */
int setbacks_list_shunned(const team *which, int out[SHUNS_MAX]);

/* ---- bookings.c ---- */

/* Copies the model, and counts its load. NULL when memory has run out. */
booking *bookings_add(lease *of, site *at, booking model);
booking *bookings_find(const site *at, uint32_t id);
void bookings_ask(controller *self, booking *which);
/* Either of these may free the booking. Its lease lasts until the next sweep. */
void bookings_cancel(controller *self, booking *which);
void bookings_sweep(controller *self, booking *which);
void bookings_strand(controller *self, booking *which);
void bookings_free(booking *which);
/* The aggregator has told the bytes that it has summed so far. */
void bookings_note_use(controller *self, booking *which, uint64_t summed_bytes);

/* ---- leases.c ---- */

/* Books a team's portion, which must fit. False when memory has run out. */
bool leases_begin(controller *self, team *holder);
/* Takes the rates of a portion. */
void leases_take_rates(lease *which, const portion *from);
/* An aggregator holds a booking that is not on the books. False when memory has run out. */
bool leases_learn(controller *self, site *at, const booking_terms *terms);
void leases_recall(controller *self, lease *which, const char *reason);
/* It counts as a break, if the lease was in use and not recalled. */
void leases_cancel(controller *self, lease *which, const char *format, ...) PRINTF_LIKE(3);
void leases_sweep(controller *self);
void leases_free(lease *which);

/* ---- bids.c ---- */

/* Runs the allocator, if there is news and it has rested. */
void bids_sweep(controller *self);

/* ---- moves.c ---- */

/* Recalls and begins leases, until they are like the portions. */
void moves_sweep(controller *self);

/* ---- inquiries.c ---- */

const char *inquiries_hear(caller *from, int about, const void *letter, size_t bytes);
/* For a waiting caller, if its turn has come. */
void inquiries_try_answer(caller *who);
parcel *inquiries_take(cord *line);
void inquiries_sent(cord *line, parcel *done);

#endif
