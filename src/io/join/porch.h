/* Where newcomers wait until the job lets them in: the port of the rendezvous, which one rank of
 * each host holds.
 *
 * A porch that has the port has a thread too, so that nothing the program does can hold it up. One
 * other thread at a time may call these. */
#ifndef PLAIT_IO_JOIN_PORCH_H
#define PLAIT_IO_JOIN_PORCH_H

#include "io/job.h"
#include "io/join/rendezvous.h"

typedef struct porch porch;

/* The job must outlive it. */
plait_status porch_create(const job *members, const meeting *meet, porch **out, fault *why);
/* Those who wait then try the job's other porches; after a farewell, only briefly. */
void porch_free(porch *self, bool bids_farewell);

/* Tries to get the port, unless it has it or has tried of late for the same group. A rank that
 * held the port may be missing from a new group. */
void porch_claim(porch *self, uint64_t group);

/* Of those whose cards have passed the checks. */
int porch_count(const porch *self);
/* Writes the cards of those who have waited longest, into slots of CARD_BYTES_MAX, and returns how
 * many. They go on waiting. */
int porch_list(porch *self, uint8_t *slots, int most);

/* Copies the verdict, and sends it if that process waits here. */
void porch_answer(porch *self, uint64_t process, plait_status status, const void *body,
                  size_t size);

#endif
