/* Data-parallel training with plait. Every rank holds the whole model and takes a share of each
 * batch. The ranks average their gradients, so all make the same update. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <plait/plait.h>

#include "dataset.h"
#include "model.h"
#include "options.h"

typedef struct trainer {
    options chosen;
    plait_comm *comm;
    int rank, ranks;
    dataset train, test;
    model net;
    int *order; /* of the training images, alike on all ranks */
    unsigned short seed[3];
    double communicating_s;
} trainer;

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void check(plait_status status)
{
    if (status != PLAIT_OK)
        errx(1, "%s", plait_last_error());
}

static double sum_over_ranks(trainer *self, double value)
{
    check(plait_allreduce(self->comm, &value, &value, 1, PLAIT_FLOAT64, PLAIT_SUM, NULL));
    return value;
}

/* Where a rank's share of count images starts. Shares differ by at most one image. */
static int share_start(const trainer *self, int rank, int count)
{
    return (int)((long)count * rank / self->ranks);
}

/* Learns from one batch, and returns the loss of this rank's share. */
static double train_step(trainer *self, const int *batch, int count, float learning_rate)
{
    int first = share_start(self, self->rank, count);
    int rows = share_start(self, self->rank + 1, count) - first;
    layer *layers = self->net.layers;
    plait_request *requests[LAYERS];

    model_forward(&self->net, &self->train, batch + first, rows);
    /* With this scale the average over ranks is the mean over images, however uneven the shares. */
    float scale = (float)self->ranks / (float)count;
    double loss = model_loss(&self->net, &self->train, batch + first, scale);

    /* A layer's gradient travels while the layers before it compute theirs. */
    for (int i = LAYERS - 1; i >= 0; i--) {
        model_backward(&self->net, i);
        double start_s = now_s();
        check(plait_allreduce(self->comm, layers[i].gradient, layers[i].gradient, layers[i].count,
                              PLAIT_FLOAT32, PLAIT_AVG, &requests[i]));
        self->communicating_s += now_s() - start_s;
    }
    for (int i = LAYERS - 1; i >= 0; i--) {
        double start_s = now_s();
        check(plait_wait(&requests[i]));
        self->communicating_s += now_s() - start_s;
        layer_update(&layers[i], learning_rate);
    }
    return loss;
}

static void shuffle(trainer *self)
{
    for (int i = 0; i < self->train.count; i++) {
        long other = nrand48(self->seed) % (i + 1);

        self->order[i] = self->order[other];
        self->order[other] = i;
    }
}

/* Returns the mean loss. The learning rate falls evenly to zero over the run, and is lower for
 * small batches, whose gradients are noisy. */
static double train_epoch(trainer *self, int epoch)
{
    int images = self->train.count;
    int batch = self->chosen.batch;
    double first_rate = 0.1 * fmin(1, batch / 256.0);
    double loss = 0;

    shuffle(self);
    for (int done = 0; done < images; done += batch) {
        double progress = (epoch + (double)done / images) / self->chosen.epochs;
        int count = images - done < batch ? images - done : batch;

        loss += train_step(self, self->order + done, count, (float)(first_rate * (1 - progress)));
    }
    return sum_over_ranks(self, loss) / images;
}

static double test_accuracy_percent(trainer *self)
{
    int right = 0;

    for (int i = self->rank; i < self->test.count; i += self->ranks) {
        model_forward(&self->net, &self->test, &i, 1);
        right += model_prediction(&self->net, 0) == self->test.labels[i];
    }
    return 100 * sum_over_ranks(self, right) / self->test.count;
}

/* Each rank compares its weights with rank 0's, bit for bit, borrowing the gradients' room. */
static int count_differing_ranks(trainer *self)
{
    bool differs = false;

    for (layer *each = self->net.layers; each < self->net.layers + LAYERS; each++) {
        check(plait_broadcast(self->comm, each->weights, each->gradient, each->count, PLAIT_FLOAT32,
                              0, NULL));
        differs |= memcmp(each->weights, each->gradient, each->count * sizeof(float)) != 0;
    }
    return (int)sum_over_ranks(self, differs);
}

static void trainer_start(trainer *self)
{
    char error[DATASET_ERROR_SIZE];

    if (!dataset_load(self->chosen.folder, "train", &self->train, error) ||
        !dataset_load(self->chosen.folder, "t10k", &self->test, error))
        errx(1, "%s", error);

    check(plait_init(NULL, &self->comm));
    self->rank = plait_rank(self->comm);
    self->ranks = plait_size(self->comm);

    self->order = calloc(self->train.count, sizeof *self->order);
    if (!self->order || !model_create(self->chosen.batch / self->ranks + 1, &self->net))
        errx(1, "out of memory; try a smaller --batch");
    if (self->rank == 0)
        model_randomize(&self->net);
    for (layer *each = self->net.layers; each < self->net.layers + LAYERS; each++)
        check(plait_broadcast(self->comm, each->weights, each->weights, each->count, PLAIT_FLOAT32,
                              0, NULL));
}

/* Returns whether the run passes. Rank 0 speaks for all. */
static bool trainer_run(trainer *self)
{
    double start_s = now_s();
    double accuracy = 0;

    if (self->rank == 0)
        printf("training on %d images: ranks %d, batch %d\n", self->train.count, self->ranks,
               self->chosen.batch);
    for (int epoch = 0; epoch < self->chosen.epochs; epoch++) {
        double loss = train_epoch(self, epoch);
        double communicating_s = sum_over_ranks(self, self->communicating_s) / self->ranks;

        accuracy = test_accuracy_percent(self);
        if (self->rank == 0)
            printf("epoch %d/%d: loss %.4f, test accuracy %.2f%%, %.1f s (%.1f s communicating)\n",
                   epoch + 1, self->chosen.epochs, loss, accuracy, now_s() - start_s,
                   communicating_s);
    }

    int differing = count_differing_ranks(self);
    bool accurate = accuracy >= self->chosen.least_accuracy_percent;

    if (self->rank == 0 && differing == 0)
        printf("the weights are identical on all ranks, bit for bit\n");
    if (self->rank == 0 && differing > 0)
        warnx("the weights of %d of %d ranks differ from rank 0's", differing, self->ranks);
    if (self->rank == 0 && !accurate)
        warnx("the test accuracy is below %g%%", self->chosen.least_accuracy_percent);
    /* A launcher stops all ranks when one fails, so none leaves before rank 0 has said why. */
    check(plait_barrier(self->comm, NULL));
    return differing == 0 && accurate;
}

int main(int argc, char **argv)
{
    trainer self = {.chosen = options_parse(argc, argv), .seed = {4, 5, 6}};

    setlinebuf(stdout); /* progress shows through a launcher's pipe too */
    trainer_start(&self);
    bool passed = trainer_run(&self);

    check(plait_finalize(self.comm));
    model_free(&self.net);
    free(self.order);
    dataset_free(&self.test);
    dataset_free(&self.train);
    return passed ? 0 : 1;
}
