/* Who drives the network, and when.
 *
 * One lock guards the network, its engine and all groups. A thread that waits for a call drives
 * them itself, and other such threads wait for it. When none does, a background thread takes over:
 * at once if calls are in flight, and otherwise after a pause, so that a run of blocking calls
 * never has to wake it. Unless it says otherwise, a function here needs the lock held. */
#ifndef PLAIT_IO_PROGRESS_H
#define PLAIT_IO_PROGRESS_H

#include "io/network.h"

typedef struct progress progress;

/* Something for the background thread to do without the lock. */
typedef struct errand {
    list link;
    void (*run)(struct errand *self);
} errand;

/* Without the lock. In a crowded process, a thread that waits gives up its core. */
plait_status progress_start(network *driven, bool crowded, progress **out, fault *why);
/* Waits until nobody else is waiting, runs the last errands, and ends the background thread. */
void progress_stop(progress *self);
/* Without the lock, once it has stopped. */
void progress_free(progress *self);

void progress_lock(progress *self);
void progress_unlock(progress *self);

/* Returns whether done(argument) came true within the time, which may be 0 or FOREVER_NS. It may
 * let go of the lock meanwhile. */
typedef bool (*condition)(const void *argument);
bool progress_until(progress *self, condition done, const void *argument, int64_t wait_ns);

/* Something that a waiting thread does now and then, without the lock. */
typedef struct interlude {
    void (*run)(void *argument);
    void *argument;
    int64_t period_ns; /* FOREVER_NS for never */
} interlude;

bool progress_until_with(progress *self, condition done, const void *argument, int64_t wait_ns,
                         const interlude *between);

/* For a blocking call: whether nobody else is driving or dozing, and the network has been looked
 * after of late, so that the call may run inline. */
bool progress_allows_haste(progress *self);

/* After giving the engine something to do that this thread will not wait for. */
void progress_hand_over(progress *self);
/* Something that another thread may be waiting for has come true. */
void progress_announce(progress *self);

/* False if the background thread has been stopped. */
bool progress_send_errand(progress *self, errand *wanted);
/* With or without the lock: whether an errand is calling. */
bool progress_is_own_thread(const progress *self);

#endif
