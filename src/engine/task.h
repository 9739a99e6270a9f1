/* The engine, as groups see it: scopes, and the collectives and messages that run in them.
 *
 * The caller owns each task, fills in the fields above its blank line, and keeps it and its scope
 * until it is done. The engine's one-thread rule holds here too. Any failure after a task has been
 * posted fails its whole scope, on all ranks, since their calls cannot pair up after it. */
#ifndef PLAIT_ENGINE_TASK_H
#define PLAIT_ENGINE_TASK_H

#include "engine/engine.h"
#include "engine/layout.h"

/* What the engine knows of a group. */
typedef struct scope scope;

/* members[i] is the job's rank for the group's rank i. The array must outlive the scope. */
plait_status scope_open(engine *owner, uint64_t id, const int *members, int size, int rank,
                        scope **out, fault *why);
/* Ends all tasks and refuses later ones, on all ranks. A scope keeps its first failure. */
void scope_fail(scope *self, const fault *why);
/* The same, for this rank's lack of memory. */
void scope_starve(scope *self);
/* Ends all tasks and refuses later ones, on this rank alone. */
void scope_end(scope *self, const fault *why);
/* As scope_fail, but it tells the other ranks even if the scope has been ended on this one. */
void scope_revoke(scope *self, const fault *why);
/* If it has failed, tells that rank of the job once more. */
void scope_remind(scope *self, int rank);
/* Whether it has failed, and not just ended. */
bool scope_has_spread(const scope *self);
/* From now on the other, which is tied to none, fails with this one and with all tied to it. */
void scope_tie(scope *self, scope *other);
/* So many more, or fewer, of its calls go on outside the engine. */
void scope_count_calls(scope *self, int change);
/* NULL while all is well. */
const fault *scope_failure(const scope *self);
/* Whether it has failed only because a rank has left it in good order. */
bool scope_is_deserted(const scope *self);
/* Whether this rank has closed that scope, and not too long ago to remember. Unless it is NULL, the
 * sequence is then set to that of the first collective that did not finish here. */
bool engine_has_closed(engine *self, uint64_t id, uint32_t *sequence);
/* Fails each scope in which another rank is known to wait for a call that this one has not made. */
void engine_fail_awaited(engine *self, const fault *why);
/* Whether nothing is in flight but receives that no message has met. */
bool scope_is_settled(const scope *self);
/* The number that its next collective will get. */
uint32_t scope_sequence(const scope *self);
/* It must have ended. Fleeting scopes are remembered apart, so that they do not crowd out the rest.
 */
void scope_close(scope *self, bool is_fleeting);

struct task {
    int64_t timeout_ns;
    bool is_latency;           /* its class; otherwise it is bulk */
    const char *title;         /* by which errors name it; NULL for a call of the program's */
    void (*ended)(task *self); /* must not call the engine */

    bool done;
    plait_status status; /* the scope's failure has the text */
    bool is_message, extended;
    scope *home;
    list in_scope, watched;
    int64_t started_ns;
};

/* A schedule, bound to the ranks of a scope. Tasks share it, and only read it. */
typedef struct program program;

/* Takes over the schedule, also when it fails. */
plait_status program_create(schedule *plan, const int *members, program **out, fault *why);
void program_free(program *self);

enum {
    WINDOW_MAX = 64
};

typedef struct operation {
    task base;
    frame signature; /* count, digest, root, kind, shape, dtype, op and algorithm; the rest zero */
    const program *code;
    layout buffers;
    size_t slice;                   /* elements of each block in a round */
    uint32_t rounds;                /* 1 or more */
    uint32_t window;                /* how many may be open at once */
    uint32_t divisor;               /* of an average */
    bool hasty;                     /* its caller waits for it, so it may be run inline */
    const struct operation *serves; /* the call that errors name in its place; or NULL */

    uint64_t sent_bytes; /* of payload, but for what was sent inline */
    uint32_t sent_below; /* the sends among so many steps were made inline */
    struct run *state;   /* NULL unless it is active */
} operation;

void operation_post(scope *home, operation *self);
/* Lists some of the ranks that it now waits for, and that are not known to have made the call.
 * Returns how many. */
int operation_list_unheard(operation *self, int *ranks, int capacity);

/* Starts no more collectives, and returns the number of the first that has not started. Until the
 * scope is resumed, the plans of those that wait may be changed. */
uint32_t scope_hold(scope *self);
void scope_resume(scope *self);
/* The collective that waits after that one, or with NULL, the first that waits; or NULL. */
operation *scope_next_waiting(const scope *self, const operation *after);

typedef struct message {
    task base;
    bool sending;
    int rank; /* in the group; or PLAIT_ANY_RANK */
    int tag;
    char *buffer;
    size_t count;
    plait_dtype dtype;
    size_t piece_bytes;
    plait_envelope *envelope;

    bool matched;
    uint32_t sequence;
    size_t queued_bytes, ended_bytes;
} message;

void message_post(scope *home, message *self);

#endif
