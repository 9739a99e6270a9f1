/* How long a link that has failed must work again before it is used. Each failure that follows
 * soon after a return doubles that time, and long service brings it back down. Pure functions. */
#ifndef PLAIT_IO_LINKS_DAMPER_H
#define PLAIT_IO_LINKS_DAMPER_H

#include <stdbool.h>

#include "base/units.h"

#define DAMPER_FIRST_HOLD_NS SECOND_NS
#define DAMPER_LONGEST_HOLD_NS (60 * SECOND_NS)
/* A failure within this time of a return is a flap. Each such time in service halves the hold. */
#define DAMPER_PROBATION_NS (15 * SECOND_NS)

/* It starts as zeros. */
typedef struct damper {
    int64_t hold_ns, returned_ns;
    bool is_good;
    int64_t good_since_ns;
} damper;

void damper_fail(damper *self, int64_t now_ns);
/* The outcome of a check while the link is down. Returns whether it may be used again. */
bool damper_check(damper *self, bool is_good, int64_t now_ns);
void damper_return(damper *self, int64_t now_ns);

#endif
