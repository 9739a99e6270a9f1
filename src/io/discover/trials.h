/* Chooses, round by round, which NICs to measure and who sends to them. Pure functions.
 *
 * In a trial, one NIC receives from several others at once, so that its own link is the limit. It
 * is tried again, with more and faster senders, if it took about all that they could give. */
#ifndef PLAIT_IO_DISCOVER_TRIALS_H
#define PLAIT_IO_DISCOVER_TRIALS_H

#include "io/discover/survey.h"

typedef struct trials trials;

/* The survey's networks are inferred. Its rates are filled in as results come. */
plait_status trials_create(survey *site, trials **out, fault *why);
void trials_free(trials *self);

/* The next round, whose errands belong to the trials. It has none when all is known. */
order trials_plan(trials *self);
/* Once those errands have their results. A NIC that gets nothing twice leaves its network. */
void trials_learn(trials *self);
/* When time is up, so does one that has had no second trial: data would be lost on it for good. */
void trials_cut_short(trials *self);

#endif
