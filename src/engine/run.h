/* The state of an active operation, for the files that run it. */
#ifndef PLAIT_ENGINE_RUN_H
#define PLAIT_ENGINE_RUN_H

#include "engine/state.h"

/* A peer of the schedule. */
typedef struct contact {
    int rank; /* in the job */
    const inflow *receives;
} contact;

enum {
    DASH_STEPS_MAX = 64
};

/* The steps of a schedule that may run inline, by what is done with them. */
typedef struct dash_list {
    uint8_t count;
    uint8_t steps[DASH_STEPS_MAX];
} dash_list;

struct program {
    schedule *plan;
    contact *contacts; /* by rising rank; an operation has a channel for each */
    uint32_t contact_count;
    uint32_t *step_contacts; /* for each send and receive */
    bool can_dash;
    dash_list sends, receives, writes; /* the last are those that write the output */
};

/* The index of the rank's contact, or STEP_NONE. */
uint32_t program_find(const program *self, int rank);

/* A step's state is the number of steps that it still waits for, or one of these. */
enum {
    STEP_STARTED = 0, /* a send on its way, or a receive whose chunk may come */
    STEP_QUEUED = INT32_MAX - 1,
    STEP_ENDED = INT32_MAX,
};

/* Holds one open round at a time: round r has slot r % window. */
typedef struct slot {
    uint32_t round;
    uint32_t steps_left; /* 0 when it is free */
    uint32_t *states;
    char *scratch;
} slot;

typedef struct ready_step {
    uint32_t slot, step;
} ready_step;

typedef struct run {
    operation *owner;
    engine *engine;
    const schedule *plan;
    list busy;
    list early; /* held frames of rounds that are not open */
    bool early_changed;
    bool outgrows_cache;
    bool lacks_peer;           /* as operation_lacks_peer last found */
    uint32_t opened, finished; /* rounds */
    uint32_t next_slot;

    channel *channels;
    slot *slots;
    size_t *temporary_offsets;
    const void **sources;
    ready_step *ready; /* a ring of local steps that can run */
    uint32_t ready_first, ready_count, ready_capacity;

    size_t bytes; /* of this struct and its arrays */
    char *scratch;
    size_t scratch_bytes;
} run;

/* Small chunks of these first rounds go without credit, which hides the wait for it. */
enum {
    EAGER_ROUNDS = 4
};

static inline void run_wake(run *self)
{
    if (list_is_empty(&self->busy))
        list_append(&self->engine->busy, &self->busy);
}

static inline slot *run_slot(const run *self, uint32_t round)
{
    uint32_t window = self->owner->window;

    return &self->slots[round < window ? round : round % window];
}

static inline range run_range(const run *self, span part, uint32_t round)
{
    return layout_range(&self->owner->buffers, part, self->owner->slice, round, self->plan->pieces);
}

/* ---- dash.c ---- */
/* Sets can_dash, and if that is true, the lists. */
void program_prepare_dash(program *self);
/* Returns whether it has run the whole operation. */
bool operation_dash(scope *home, operation *self);

/* ---- admission.c ---- */
/* Receives the held frames whose rounds have opened. It may fail the operation. */
void operation_admit_early(operation *self);

/* ---- step.c ---- */
void operation_reduce(engine *owner, const operation *self, const step *sum, void *target,
                      const void *const *sources, size_t count);
void run_open_round(run *self);
/* Runs the first ready step, and any empty ones before it. */
void run_ready_step(run *self);
/* The receive that a chunk of an open round is for, if that still waits for it; or STEP_NONE. */
uint32_t run_find_receive(const run *self, uint32_t contact_index, const frame *head);

/* ---- credit.c ---- */
void channel_offer_credit(channel *self);
/* Sends the chunk if it has credit or can go eagerly, and keeps it until then if not. */
void channel_send(channel *self, shipment *chunk);
/* Takes in the credit that a frame from the peer carries. */
void channel_hear(channel *self, const frame *head);

#endif
