/* What the bundles do when a link or a relay is known to be down, or up again. */
#include "io/bundle/state.h"

/* A path that has opened over a link that was already down is the only one, and works. */
static void drop_blocked(bundles *self, bundle *it)
{
    for (uint32_t left = (it->open | it->dialing) & ~it->risked; left && !it->is_lost;) {
        int number = pop(&left);

        if (!line_is_blocked(self, &it->lines[number]))
            continue;
        if (it->open & bit(number)) {
            bundle_give_up(self, it, number, "crosses a link or a relay that is down");
            it->untold |= number >= CONNECTION_FIRST_DETOUR ? bit(number) : 0;
        } else {
            connector_cancel(self->with.dialer, it->rank, number);
            it->dialing &= ~bit(number);
            it->mute &= ~bit(number);
        }
    }
}

static void replan(bundles *self, bundle *it)
{
    uint32_t was_blocked = it->blocked;

    drop_blocked(self, it);
    bundle_plan(self, it);

    uint32_t repaired = was_blocked & ~it->blocked;

    for (uint32_t left = repaired; left;) {
        int number = pop(&left);

        connector_cancel(self->with.dialer, it->rank, number);
        it->lines[number].failures = 0;
    }
    it->risked &= it->blocked;
    it->dialing &= ~repaired;
    it->mute &= ~repaired;
    it->resting &= ~repaired;
    it->troubled &= ~repaired;
    it->hopeless &= ~repaired;
    it->missed &= ~repaired;
    bundle_mend(self, it);
}

/* Without memory for a remnant the old one serves, which costs only speed. */
void bundles_take_news(bundles *self)
{
    remnant *left = NULL;
    fault ignored;

    if (health_remnant(self->with.wellbeing, &left, &ignored) == PLAIT_OK) {
        remnant_release(self->left);
        self->left = left;
    }
    for (int rank = 0; rank < job_size(self->with.members); rank++) {
        bundle *it = self->by_rank[rank];

        if (it && it->way_count && !it->is_lost)
            replan(self, it);
    }
}
