/* How an elastic job takes new ranks. One thread at a time may call these.
 *
 * Newcomers wait at some rank's porch. The caller carries their cards to all ranks, each of which
 * adds the same ones in the same order. A card is a slot of NEWCOMER_BYTES. */
#ifndef PLAIT_IO_GROWTH_H
#define PLAIT_IO_GROWTH_H

#include "io/job.h"

enum {
    NEWCOMER_BYTES = 1536
};

/* Takes over its host's porch, if that is vacant. It is cheap while the group stays the same. */
void job_claim_porch(job *self, uint64_t group);

/* How many wait at this rank. */
int job_count_waiting(const job *self);
/* Writes the cards of the first of them, and returns how many. They go on waiting. */
int job_list_waiting(job *self, uint8_t *slots, int most);

/* Gives the newcomers the next ranks, for which there is room. All earlier ranks but the present
 * ones, which are in rising order, are gone. On failure nothing changes. */
plait_status job_grow(job *self, const int *present, int present_count, const uint8_t *slots,
                      int count, fault *why);
/* Then tells those from that rank on who wait here: their group, or else what has gone wrong. */
void job_welcome(job *self, int first_rank, uint64_t group, const fault *failure);

/* For a rank that has joined late: the group that it was told. */
uint64_t job_given_group(const job *self);

/* When this rank leaves, so that newcomers look for another. Unless it has failed, the job has
 * probably ended, and they are told not to look for long. */
void job_close_porch(job *self, bool failed);

#endif
