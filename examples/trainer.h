/* What the training loop shares with the ways of keeping the ranks' weights together. */
#ifndef EXAMPLES_TRAINER_H
#define EXAMPLES_TRAINER_H

#include <plait/plait.h>

#include "dataset.h"
#include "history.h"
#include "model.h"
#include "options.h"
#include "team.h"

/* What the run is to do, and how far it has come. With the model's, this is the whole state. */
typedef struct position {
    int epochs, batch, images, seed;
    int steps; /* unless 0, the length of the run, in place of epochs */
    double first_rate;
    int epoch, step; /* the step within the epoch */
    int steps_done;
    double accuracy_percent, elapsed_s;
} position;

typedef struct trainer {
    options chosen;
    dataset train, test;
    model net;
    position at;
    piece state[2];
    team all;
    void *sync_state; /* it belongs to the chosen way of synchronising */
    history snapshots;
    int recorded_step;
    int *order, ordered_epoch; /* of the training images, alike on all ranks */
    double loss, seen;         /* this rank's summed loss in the epoch, and over how many images */
    double step_began_s, communicating_s, cpu_s;
    bool trained, tested, finished, passed;
} trainer;

/* A way of synchronising. Only learn is required. */
typedef struct sync_method {
    bool drifts; /* the ranks' weights differ until finish */
    bool survives_deaths, admits_newcomers;
    plait_status (*start)(trainer *self);
    /* Runs the backward pass and updates the weights. */
    plait_status (*learn)(trainer *self, float rate);
    plait_status (*finish)(trainer *self);
} sync_method;

extern const sync_method sync_allreduce, sync_server, sync_periodic, sync_wildfire;

double now_s(void);

/* Computes one layer's gradient, from the last layer to the first. After the first it sleeps for
 * the rest of --step-ms, as if the work had taken so long. */
void trainer_backward(trainer *self, int layer_index);
/* The same for all layers. */
void trainer_backward_all(trainer *self);

static inline plait_status first_failure(plait_status earlier, plait_status later)
{
    return earlier != PLAIT_OK ? earlier : later;
}

#endif
