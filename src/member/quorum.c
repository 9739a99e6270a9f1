#include "member/quorum.h"

void quorum_count(quorum *self, bool is_in)
{
    self->has_lowest |= is_in && self->count == 0;
    self->lead += is_in ? 1 : -1;
    self->count++;
}

bool quorum_is_met(const quorum *self)
{
    return self->lead > 0 || (self->lead == 0 && self->has_lowest);
}
