/* Pads steps by sleeping, so that ranks which share a few cores keep time like separate hosts. */
#include <errno.h>
#include <math.h>
#include <time.h>

#include "trainer.h"

double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void sleep_until(double time_s)
{
    struct timespec until = {(time_t)time_s, (long)((time_s - floor(time_s)) * 1e9)};

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void trainer_backward(trainer *self, int layer_index)
{
    const options *chosen = &self->chosen;
    double slowdown = self->all.rank == self->all.ranks - 1 ? chosen->slowdown : 1;

    model_backward(&self->net, layer_index);
    if (layer_index == 0 && chosen->step_ms > 0)
        sleep_until(self->step_began_s + slowdown * chosen->step_ms / 1e3);
}

void trainer_backward_all(trainer *self)
{
    for (int i = LAYERS - 1; i >= 0; i--)
        trainer_backward(self, i);
}
