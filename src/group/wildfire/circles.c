/* The guard against cliques in `ready`. Learners of one speed leave a round together, and so would
 * meet each other again for ever. The convener follows who has been linked to whom through subsets,
 * and starts afresh when all have. */
#include "group/wildfire/state.h"

enum {
    /* A learner that is up to so many times as slow as the rest holds none of them up. */
    INWARD_MAX = 4
};

bool circles_forbid(const wildfire *self, const int *learners, int count)
{
    const fellow *first = &self->fellows[*learners];
    bool has_outsider = false;

    for (int i = 1; i < count; i++) {
        if (self->fellows[learners[i]].circle != first->circle)
            return false;
    }
    for (int i = 0; i < self->learners->size; i++)
        has_outsider |= is_active(self, i) && self->fellows[i].circle != first->circle;
    return has_outsider && first->inward_count >= INWARD_MAX;
}

static bool merge(wildfire *self, int kept, int gone)
{
    for (fellow *it = self->fellows; kept != gone && it < self->fellows + self->learners->size;
         it++) {
        if (it->circle == kept || it->circle == gone) {
            it->circle = kept;
            it->inward_count = 0;
        }
    }
    return kept != gone;
}

void circles_join(wildfire *self, const int *learners, int count)
{
    int circle = self->fellows[*learners].circle;
    bool has_grown = false, has_all = true;

    for (int i = 1; i < count; i++)
        has_grown |= merge(self, circle, self->fellows[learners[i]].circle);
    for (int i = 0; i < count; i++)
        self->fellows[learners[i]].inward_count += !has_grown;
    for (int i = 0; i < self->learners->size; i++)
        has_all &= !is_active(self, i) || self->fellows[i].circle == circle;
    for (int i = 0; has_all && i < self->learners->size; i++) {
        self->fellows[i].circle = i;
        self->fellows[i].inward_count = 0;
    }
}
