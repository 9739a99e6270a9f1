#include "io/links/damper.h"

void damper_fail(damper *self, int64_t now_ns)
{
    int64_t halvings = (now_ns - self->returned_ns) / DAMPER_PROBATION_NS;
    int64_t hold_ns = halvings ? self->hold_ns >> MIN(halvings, 62) : 2 * self->hold_ns;

    self->hold_ns = MIN(MAX(hold_ns, DAMPER_FIRST_HOLD_NS), DAMPER_LONGEST_HOLD_NS);
    self->is_good = false;
}

bool damper_check(damper *self, bool is_good, int64_t now_ns)
{
    if (!self->is_good)
        self->good_since_ns = now_ns;
    self->is_good = is_good;
    return is_good && now_ns - self->good_since_ns >= self->hold_ns;
}

void damper_return(damper *self, int64_t now_ns)
{
    self->returned_ns = now_ns;
}
