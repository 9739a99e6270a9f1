/* Data-parallel training with plait. Every rank holds the whole model and takes a share of each
 * batch. The ranks average their gradients, so all make the same update.
 *
 * Each function that returns a status changes the state only once all its calls have succeeded. So
 * after a failure it can be run again, by whichever ranks are left. */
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
#include "team.h"

enum {
    /* Asking for newcomers costs a small collective, and this many steps keep none waiting long. */
    STEPS_BETWEEN_ADMISSIONS = 16
};

/* What the run is to do, and how far it has come. With the model's, this is the whole state. */
typedef struct position {
    int epochs, batch, images;
    int epoch, step; /* the step within the epoch */
    double accuracy_percent, elapsed_s;
} position;

typedef struct trainer {
    options chosen;
    dataset train, test;
    model net;
    position at;
    piece state[2];
    team all;
    int *order, ordered_epoch; /* of the training images, alike on all ranks */
    double loss, seen;         /* this rank's summed loss in the epoch, and over how many images */
    double communicating_s;
    bool finished, passed;
} trainer;

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static plait_status sum_over_ranks(trainer *self, double *values, size_t count)
{
    return plait_allreduce(self->all.comm, values, values, count, PLAIT_FLOAT64, PLAIT_SUM, NULL);
}

static plait_status first_failure(plait_status earlier, plait_status later)
{
    return earlier != PLAIT_OK ? earlier : later;
}

/* A layer's gradient travels while the layers before it compute theirs. */
static plait_status average_gradients(trainer *self)
{
    layer *layers = self->net.layers;
    plait_request *requests[LAYERS] = {NULL};
    plait_status status = PLAIT_OK;

    for (int i = LAYERS - 1; i >= 0 && status == PLAIT_OK; i--) {
        model_backward(&self->net, i);
        double start_s = now_s();
        status = plait_allreduce(self->all.comm, layers[i].gradient, layers[i].gradient,
                                 layers[i].count, PLAIT_FLOAT32, PLAIT_AVG, &requests[i]);
        self->communicating_s += now_s() - start_s;
    }

    double start_s = now_s();
    for (int i = LAYERS - 1; i >= 0; i--)
        status = first_failure(status, plait_wait(&requests[i]));
    self->communicating_s += now_s() - start_s;
    return status;
}

/* The order follows from the epoch alone, so a newcomer can work it out. */
static const int *shuffled_images(trainer *self)
{
    unsigned short seed[3] = {4, 5, (unsigned short)self->at.epoch};

    for (int i = 0; self->ordered_epoch != self->at.epoch && i < self->train.count; i++) {
        long other = nrand48(seed) % (i + 1);

        self->order[i] = self->order[other];
        self->order[other] = i;
    }
    self->ordered_epoch = self->at.epoch;
    return self->order;
}

/* It falls evenly to zero over the run, and is lower for small batches, whose gradients are
 * noisy. */
static float learning_rate(const position *at)
{
    double progress = (at->epoch + (double)at->step * at->batch / at->images) / at->epochs;

    return (float)(0.1 * fmin(1, at->batch / 256.0) * (1 - progress));
}

/* Learns from the next batch, which is the same however many ranks share it. */
static plait_status train_step(trainer *self)
{
    int done = self->at.step * self->at.batch, left = self->at.images - done;
    long count = left < self->at.batch ? left : self->at.batch;
    int first = (int)(count * self->all.rank / self->all.ranks);
    int rows = (int)(count * (self->all.rank + 1) / self->all.ranks) - first;
    const int *share = shuffled_images(self) + done + first;

    model_forward(&self->net, &self->train, share, rows);
    /* With this scale the average over ranks is the mean over images, however uneven the shares. */
    float scale = (float)self->all.ranks / (float)count;
    double loss = model_loss(&self->net, &self->train, share, scale);
    plait_status status = average_gradients(self);

    if (status != PLAIT_OK)
        return status;
    for (int i = 0; i < LAYERS; i++)
        layer_update(&self->net.layers[i], learning_rate(&self->at));
    self->loss += loss;
    self->seen += rows;
    self->at.step++;
    return PLAIT_OK;
}

static int count_right_answers(trainer *self)
{
    int right = 0;

    for (int i = self->all.rank; i < self->test.count; i += self->all.ranks) {
        model_forward(&self->net, &self->test, &i, 1);
        right += model_prediction(&self->net, 0) == self->test.labels[i];
    }
    return right;
}

/* Rank 0 speaks for all. The loss leaves out the shares of ranks that have died in this epoch. */
static plait_status end_epoch(trainer *self)
{
    double sums[] = {self->loss, self->seen, self->communicating_s, count_right_answers(self)};
    plait_status status = sum_over_ranks(self, sums, sizeof sums / sizeof *sums);
    position *at = &self->at;

    if (status != PLAIT_OK)
        return status;
    self->loss = self->seen = 0;
    at->accuracy_percent = 100 * sums[3] / self->test.count;
    at->epoch++;
    at->step = 0;
    if (self->all.rank == 0)
        printf("epoch %d/%d: loss %.4f, test accuracy %.2f%%, %.1f s (%.1f s communicating)\n",
               at->epoch, at->epochs, sums[0] / fmax(1, sums[1]), at->accuracy_percent,
               at->elapsed_s, sums[2] / self->all.ranks);
    return PLAIT_OK;
}

/* Each rank compares its weights with rank 0's, bit for bit, borrowing the gradients' room. */
static plait_status count_differing_ranks(trainer *self, double *count)
{
    *count = 0;
    for (layer *each = self->net.layers; each < self->net.layers + LAYERS; each++) {
        plait_status status = plait_broadcast(self->all.comm, each->weights, each->gradient,
                                              each->count, PLAIT_FLOAT32, 0, NULL);

        if (status != PLAIT_OK)
            return status;
        if (memcmp(each->weights, each->gradient, each->count * sizeof(float)) != 0)
            *count = 1;
    }
    return sum_over_ranks(self, count, 1);
}

static plait_status end_run(trainer *self)
{
    double differing;
    plait_status status = count_differing_ranks(self, &differing);
    bool accurate = self->at.accuracy_percent >= self->chosen.least_accuracy_percent;

    if (status != PLAIT_OK)
        return status;
    if (self->all.rank == 0 && differing == 0)
        printf("the weights are identical on all ranks, bit for bit\n");
    if (self->all.rank == 0 && differing > 0)
        warnx("the weights of %g of %d ranks differ from rank 0's", differing, self->all.ranks);
    if (self->all.rank == 0 && !accurate)
        warnx("the test accuracy is below %g%%", self->chosen.least_accuracy_percent);
    /* A launcher stops all ranks when one fails, so none leaves before rank 0 has said why. */
    status = plait_barrier(self->all.comm, NULL);
    self->finished = status == PLAIT_OK;
    self->passed = differing == 0 && accurate;
    return status;
}

/* Does what the position says is next. */
static plait_status advance(trainer *self)
{
    position *at = &self->at;

    if (at->epoch == at->epochs)
        return end_run(self);

    plait_status status = at->step * at->batch < at->images ? train_step(self) : end_epoch(self);
    if (status == PLAIT_OK && at->step % STEPS_BETWEEN_ADMISSIONS == 0)
        status = team_admit(&self->all);
    return status;
}

static void trainer_start(trainer *self)
{
    const options *chosen = &self->chosen;
    position *at = &self->at;
    char error[DATASET_ERROR_SIZE];

    if (!dataset_load(chosen->folder, "train", &self->train, error) ||
        !dataset_load(chosen->folder, "t10k", &self->test, error))
        errx(1, "%s", error);

    /* A rank that is left alone takes the whole batch. */
    self->order = calloc(self->train.count, sizeof *self->order);
    if (!self->order || !model_create(chosen->batch, &self->net))
        errx(1, "out of memory; try a smaller --batch");
    model_randomize(&self->net);
    *at = (position){.epochs = chosen->epochs, .batch = chosen->batch, .images = self->train.count};

    self->state[0] = (piece){at, sizeof *at};
    self->state[1] = (piece){self->net.memory, self->net.state_count * sizeof(float)};
    team_start(self->state, sizeof self->state / sizeof *self->state, &self->all);
    if (at->batch != chosen->batch || at->images != self->train.count)
        errx(1, "the job has %d images and --batch %d; give the same", at->images, at->batch);
    if (self->all.rank == 0)
        printf("training on %d images: ranks %d, batch %d\n", at->images, self->all.ranks,
               at->batch);
}

int main(int argc, char **argv)
{
    trainer self = {.chosen = options_parse(argc, argv), .ordered_epoch = -1};

    setlinebuf(stdout); /* progress shows through a launcher's pipe too */
    trainer_start(&self);
    for (double start_s = now_s() - self.at.elapsed_s; !self.finished;) {
        self.at.elapsed_s = now_s() - start_s;
        team_recover(&self.all, advance(&self));
    }

    if (plait_finalize(self.all.comm) != PLAIT_OK)
        errx(1, "%s", plait_last_error());
    model_free(&self.net);
    free(self.order);
    dataset_free(&self.test);
    dataset_free(&self.train);
    return self.passed ? 0 : 1;
}
