/* Each rank learns by itself, and every few steps averages its weights with a few of the others. */
#include <inttypes.h>
#include <stdio.h>

#include "trainer.h"

static plait_status start(trainer *self)
{
    plait_wildfire_config config = PLAIT_WILDFIRE_CONFIG_INIT;
    plait_wildfire *fire = NULL;

    config.mode = self->chosen.mode;
    config.period = self->chosen.period;
    config.group_size = self->chosen.subset;
    config.overlap = self->chosen.overlap;
    config.seed = (uint64_t)self->chosen.seed;

    plait_status status =
        plait_wildfire_create(self->all.comm, self->net.count, PLAIT_FLOAT32, &config, &fire);
    self->sync_state = fire;
    return status;
}

static plait_status learn(trainer *self, float rate)
{
    plait_wildfire *fire = self->sync_state;

    trainer_backward_all(self);
    model_update(&self->net, rate);
    if (!plait_wildfire_step(fire))
        return PLAIT_OK;

    double start_s = now_s();
    plait_status status = plait_wildfire_average(fire, self->net.weights);
    self->communicating_s += now_s() - start_s;
    return status;
}

static uint64_t statistic(const plait_wildfire *fire, const char *name)
{
    uint64_t value = 0;

    plait_wildfire_statistic(fire, name, &value);
    return value;
}

static plait_status finish(trainer *self)
{
    plait_wildfire *fire = self->sync_state;
    plait_status status = plait_wildfire_finish(fire, self->net.weights);

    if (status == PLAIT_OK)
        printf("learner %d: %" PRIu64 " steps, %" PRIu64 " rounds (%" PRIu64
               " alone), %.2f s waiting, %.1f MB sent\n",
               self->all.rank, statistic(fire, "steps"), statistic(fire, "rounds"),
               statistic(fire, "rounds_alone"), (double)statistic(fire, "waited_ns") / 1e9,
               (double)statistic(fire, "sent_bytes") / 1e6);
    plait_wildfire_free(fire);
    return status;
}

const sync_method sync_wildfire = {
    .drifts = true, .survives_deaths = true, .start = start, .learn = learn, .finish = finish};
