/* The processes on a porch that have proven the key: reads and checks their cards, keeps in touch
 * with them, and sends their verdicts. It never blocks.
 *
 * The owner holds the struct in place, and sets and dispatches the poller; one thread at a time. */
#ifndef PLAIT_IO_JOIN_NEWCOMERS_H
#define PLAIT_IO_JOIN_NEWCOMERS_H

#include "base/list.h"
#include "io/job.h"
#include "io/join/rendezvous.h"

enum {
    /* Each takes a descriptor. Others are put off, and come again. */
    NEWCOMERS_MAX = 64
};

typedef struct newcomers {
    const job *members;
    logger log;
    uint8_t flags;
    int64_t silence_ns;
    int poller;
    list all; /* the oldest first */
    int count;
    atomic_int ready_count; /* of those that wait for a verdict; any thread may read it */
} newcomers;

void newcomers_open(newcomers *self, const job *members, const meeting *meet);
/* Before closing: tells all that this rank has finalized. */
void newcomers_bid_farewell(newcomers *self);
/* Hangs up on all. It may be called again. */
void newcomers_close(newcomers *self);

/* A door's two rules, whose context is the struct. */
uint32_t newcomers_judge(void *context, const handshake *shake, int fd);
void newcomers_admit(void *context, const hello *claims, int fd);

/* Sends beats and drops the silent. Returns when it next wants to be called. */
int64_t newcomers_advance(newcomers *self, int64_t now_ns);

/* As porch_list and porch_answer. */
int newcomers_list(newcomers *self, uint8_t *slots, int most);
void newcomers_answer(newcomers *self, uint64_t process, plait_status status, const void *body,
                      size_t size);

#endif
