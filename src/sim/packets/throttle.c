/* Rate control in the manner of DCQCN. A mark cuts the rate by alpha / 2, where alpha follows how
 * often marks come. Between cuts the rate climbs back to what it was, and then beyond.
 *
 * The constants are the set "dcqcn_paper" of simulation/run.py in HPCC's simulator,
 * github.com/alibaba-edu/High-Precision-Congestion-Control, as shares of 100 Gbit/s. */
#include "sim/packets/model.h"

enum {
    CUT_PERIOD_NS = 50000, /* the least time between cuts, and the period of alpha */
    RISE_PERIOD_NS = 55000,
    RECOVERY_RISES = 1, /* that leave the target where it is */
};

static const double ALPHA_GAIN = 1.0 / 256;
static const double FIRST_STEP_SHARE = 0.0002, STEP_SHARE = 0.002, LEAST_SHARE = 0.01;
/* Halving the distance never quite gets there. */
static const double FULL_SHARE = 0.9999;

throttle throttle_open(double line_bps)
{
    return (throttle){
        .line_bps = line_bps, .rate_bps = line_bps, .target_bps = line_bps, .alpha = 1};
}

/* It catches up on the timer when asked, which saves an event for each rise. */
double throttle_rate_bps(throttle *self, int64_t now_ns)
{
    while (self->rate_bps < self->line_bps &&
           self->cut_ns + (self->rises + 1) * RISE_PERIOD_NS <= now_ns) {
        if (self->rises >= RECOVERY_RISES)
            self->target_bps +=
                self->line_bps * (self->rises == RECOVERY_RISES ? FIRST_STEP_SHARE : STEP_SHARE);
        self->target_bps = MIN(self->target_bps, self->line_bps);
        self->rate_bps = (self->rate_bps + self->target_bps) / 2;
        if (self->rate_bps > FULL_SHARE * self->line_bps)
            self->rate_bps = self->line_bps;
        self->rises++;
    }
    return self->rate_bps;
}

static double power(double base, int64_t exponent)
{
    double result = 1;

    for (; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

void throttle_mark(throttle *self, int64_t now_ns)
{
    int64_t periods = (now_ns - self->cut_ns) / CUT_PERIOD_NS;
    double rate_bps = throttle_rate_bps(self, now_ns);

    if (self->ever_cut && periods == 0)
        return;
    if (self->ever_cut)
        self->alpha = self->alpha * power(1 - ALPHA_GAIN, periods) + ALPHA_GAIN;
    /* Cuts in a row keep the first one's target. */
    if (self->rises)
        self->target_bps = rate_bps;
    self->rate_bps = MAX(rate_bps * (1 - self->alpha / 2), LEAST_SHARE * self->line_bps);
    self->cut_ns = now_ns;
    self->rises = 0;
    self->ever_cut = true;
}
