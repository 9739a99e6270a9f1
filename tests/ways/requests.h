/* What rank 0 of a line of three hosts asks of rank 1, to see what a relay turns down. Any other
 * answer fails the rank. */
#ifndef PLAIT_TESTS_REQUESTS_H
#define PLAIT_TESTS_REQUESTS_H

#include "io/job.h"

/* For hops that the fabric does not have. */
void ask_wrongly(const job *members);
/* For circuits until there is no room, and then closes them. */
void ask_too_much(const job *members);

#endif
