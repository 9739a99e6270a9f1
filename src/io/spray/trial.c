#include "io/spray/trial.h"

/* In the lab, a NIC's rate wanders by up to a tenth from one spell to the next. */
static const double NOISE = 1.15, LOSS = 0.9;
static const int64_t first_pause_ns = SECOND_NS, first_replacement_pause_ns = 100 * MILLISECOND_NS;
static const int64_t longest_pause_ns = 60 * SECOND_NS;

/* Numbers of spells. The first trial is eager, since nothing is known yet. */
enum {
    BEFORE_FIRST_TRIAL = 2,
    BEFORE_LATER_TRIAL = 6,
    TO_PROVE = 4,
    TO_GIVE_UP = 20,
    A_LOSS_UNDOES = 2,
};

static bool are_alike(double a, double b)
{
    return a < b * NOISE && b < a * NOISE;
}

static void judge_alone(trial *self, double rate_bps, int64_t now_ns)
{
    bool has_tried = trial_has_failed(self);

    self->best_bps = MAX(self->best_bps, rate_bps);
    if (now_ns < self->next_ns || (has_tried && are_alike(rate_bps, self->best_bps))) {
        self->streak = 0;
        return;
    }
    self->alone_bps = self->streak ? MAX(self->alone_bps, rate_bps) : rate_bps;
    if (++self->streak == (has_tried ? BEFORE_LATER_TRIAL : BEFORE_FIRST_TRIAL)) {
        self->sprays = true;
        self->streak = 0;
    }
}

/* The streak counts up with gains, and down with spells in which nothing changed. A loss means that
 * others share the network, and then one path that happens to be lucky would only take from them.
 */
static void judge_spraying(trial *self, double rate_bps, int64_t now_ns)
{
    if (rate_bps < LOSS * self->alone_bps)
        self->streak = MIN(self->streak + A_LOSS_UNDOES, 0);
    else if (are_alike(rate_bps, self->alone_bps))
        self->streak = MIN(self->streak, 0) - 1;
    else
        self->streak = MAX(self->streak, 0) + 1;
    self->is_proven = self->streak == TO_PROVE;
    if (self->streak == -TO_GIVE_UP) {
        self->sprays = false;
        self->streak = 0;
        self->pause_ns = MIN(MAX(2 * self->pause_ns, first_pause_ns), longest_pause_ns);
        self->next_ns = now_ns + self->pause_ns;
    }
}

void trial_judge(trial *self, double rate_bps, int64_t now_ns)
{
    /* Beside a stall, anything would seem a gain. */
    if (!self->sprays && rate_bps <= 0)
        return;
    if (!self->sprays)
        judge_alone(self, rate_bps, now_ns);
    else if (!self->is_proven)
        judge_spraying(self, rate_bps, now_ns);
}

void trial_start_over(trial *self, int64_t now_ns)
{
    *self = (trial){.next_ns = now_ns + first_pause_ns};
}

/* Replacements come ever more rarely while they change nothing. */
bool trial_allows_replacing(trial *self, double rate_bps, int64_t now_ns)
{
    if (now_ns < self->next_replacement_ns)
        return false;
    self->replacement_pause_ns = are_alike(rate_bps, self->replaced_at_bps)
                                     ? MIN(2 * self->replacement_pause_ns, longest_pause_ns)
                                     : first_replacement_pause_ns;
    self->next_replacement_ns = now_ns + self->replacement_pause_ns;
    self->replaced_at_bps = rate_bps;
    return true;
}
