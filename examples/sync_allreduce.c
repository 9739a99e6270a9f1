/* The ranks average their gradients at every step, so all make the same update. */
#include "trainer.h"

/* A layer's gradient travels while the layers before it compute theirs. */
static plait_status learn(trainer *self, float rate)
{
    layer *layers = self->net.layers;
    plait_request *requests[LAYERS] = {NULL};
    plait_status status = PLAIT_OK;

    for (int i = LAYERS - 1; i >= 0 && status == PLAIT_OK; i--) {
        trainer_backward(self, i);
        double start_s = now_s();
        status = plait_allreduce(self->all.comm, layers[i].gradient, layers[i].gradient,
                                 layers[i].count, PLAIT_FLOAT32, PLAIT_AVG, &requests[i]);
        self->communicating_s += now_s() - start_s;
    }

    double start_s = now_s();
    for (int i = LAYERS - 1; i >= 0; i--)
        status = first_failure(status, plait_wait(&requests[i]));
    self->communicating_s += now_s() - start_s;
    if (status == PLAIT_OK)
        model_update(&self->net, rate);
    return status;
}

const sync_method sync_allreduce = {
    .survives_deaths = true, .admits_newcomers = true, .learn = learn};
