/* A synchronous parameter server. Rank 0, which learns too, takes all gradients, makes the update,
 * and sends the weights back. Its link carries them all, which plait_reduce and plait_broadcast
 * would avoid; as a baseline it uses plain messages. */
#include <err.h>
#include <stdlib.h>

#include "trainer.h"

enum {
    SERVER = 0,
    TAG = 0
};

typedef struct client {
    plait_request *request;
    float *gradient;
} client;

static plait_status start(trainer *self)
{
    if (self->all.rank != SERVER)
        return PLAIT_OK;

    client *clients = self->sync_state = calloc(self->all.ranks, sizeof *clients);
    for (int rank = 1; rank < self->all.ranks; rank++) {
        if (!clients || !(clients[rank].gradient = calloc(self->net.count, sizeof(float))))
            errx(1, "out of memory for the gradients of %d ranks", self->all.ranks);
    }
    return PLAIT_OK;
}

static plait_status wait_for_clients(trainer *self, plait_status status)
{
    client *clients = self->sync_state;

    for (int rank = 1; rank < self->all.ranks; rank++)
        status = first_failure(status, plait_wait(&clients[rank].request));
    return status;
}

static plait_status serve(trainer *self, float rate)
{
    client *clients = self->sync_state;
    model *net = &self->net;
    plait_status status = PLAIT_OK;

    for (int rank = 1; rank < self->all.ranks && status == PLAIT_OK; rank++)
        status = plait_recv(self->all.comm, clients[rank].gradient, net->count, PLAIT_FLOAT32, rank,
                            TAG, NULL, &clients[rank].request);
    if ((status = wait_for_clients(self, status)) != PLAIT_OK)
        return status;

    for (int rank = 1; rank < self->all.ranks; rank++)
        for (size_t i = 0; i < net->count; i++)
            net->gradient[i] += clients[rank].gradient[i];
    for (size_t i = 0; i < net->count; i++)
        net->gradient[i] /= (float)self->all.ranks;
    model_update(net, rate);

    for (int rank = 1; rank < self->all.ranks && status == PLAIT_OK; rank++)
        status = plait_send(self->all.comm, net->weights, net->count, PLAIT_FLOAT32, rank, TAG,
                            &clients[rank].request);
    return wait_for_clients(self, status);
}

static plait_status be_served(trainer *self)
{
    model *net = &self->net;
    plait_status status =
        plait_send(self->all.comm, net->gradient, net->count, PLAIT_FLOAT32, SERVER, TAG, NULL);

    if (status != PLAIT_OK)
        return status;
    return plait_recv(self->all.comm, net->weights, net->count, PLAIT_FLOAT32, SERVER, TAG, NULL,
                      NULL);
}

static plait_status learn(trainer *self, float rate)
{
    trainer_backward_all(self);

    double start_s = now_s();
    plait_status status = self->all.rank == SERVER ? serve(self, rate) : be_served(self);
    self->communicating_s += now_s() - start_s;
    return status;
}

static plait_status finish(trainer *self)
{
    client *clients = self->sync_state;

    for (int rank = 1; clients && rank < self->all.ranks; rank++)
        free(clients[rank].gradient);
    free(clients);
    return PLAIT_OK;
}

const sync_method sync_server = {.start = start, .learn = learn, .finish = finish};
