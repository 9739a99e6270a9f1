/* Each rank learns by itself, and all average their weights every few steps: local SGD. */
#include "trainer.h"

static plait_status average(trainer *self)
{
    double start_s = now_s();
    plait_status status = plait_allreduce(self->all.comm, self->net.weights, self->net.weights,
                                          self->net.count, PLAIT_FLOAT32, PLAIT_AVG, NULL);

    self->communicating_s += now_s() - start_s;
    return status;
}

static plait_status learn(trainer *self, float rate)
{
    trainer_backward_all(self);
    model_update(&self->net, rate);
    return (self->at.steps_done + 1) % self->chosen.period == 0 ? average(self) : PLAIT_OK;
}

const sync_method sync_periodic = {.drifts = true, .learn = learn, .finish = average};
