/* Data-parallel training with plait. Every rank holds the whole model and takes a share of each
 * batch. The files sync_*.c are the ways in which they learn from each other.
 *
 * Each function that returns a status changes the state only once all its calls have succeeded. So
 * after a failure it can be run again, by whichever ranks are left. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "trainer.h"

enum {
    /* Asking for newcomers costs a small collective, and this many steps keep none waiting long. */
    STEPS_BETWEEN_ADMISSIONS = 16
};

static double cpu_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static plait_status sum_over_ranks(trainer *self, double *values, size_t count)
{
    return plait_allreduce(self->all.comm, values, values, count, PLAIT_FLOAT64, PLAIT_SUM, NULL);
}

/* The order follows from the epoch alone, so a newcomer can work it out. */
static const int *shuffled_images(trainer *self)
{
    unsigned short seed[3] = {4, (unsigned short)(5 + self->at.seed),
                              (unsigned short)self->at.epoch};

    for (int i = 0; self->ordered_epoch != self->at.epoch && i < self->train.count; i++) {
        long other = nrand48(seed) % (i + 1);

        self->order[i] = self->order[other];
        self->order[other] = i;
    }
    self->ordered_epoch = self->at.epoch;
    return self->order;
}

/* It falls evenly to zero over the run, which for a slow learner may end by the clock. */
static float learning_rate(const trainer *self)
{
    const position *at = &self->at;
    double epochs_done = at->epoch + (double)at->step * at->batch / at->images;
    double progress = at->steps ? (double)at->steps_done / at->steps : epochs_done / at->epochs;

    if (self->chosen.limit_s > 0)
        progress = fmax(progress, at->elapsed_s / self->chosen.limit_s);
    return (float)(at->first_rate * (1 - progress));
}

/* Learns from the next batch, which is the same however many ranks share it. */
static plait_status train_step(trainer *self)
{
    int done = self->at.step * self->at.batch, left = self->at.images - done;
    long count = left < self->at.batch ? left : self->at.batch;
    int first = (int)(count * self->all.rank / self->all.ranks);
    int rows = (int)(count * (self->all.rank + 1) / self->all.ranks) - first;
    const int *share = shuffled_images(self) + done + first;

    self->step_began_s = now_s();
    model_forward(&self->net, &self->train, share, rows);
    /* With this scale the average over ranks is the mean over images, however uneven the shares. */
    float scale = (float)self->all.ranks / (float)count;
    double loss = model_loss(&self->net, &self->train, share, scale);
    plait_status status = self->chosen.sync->learn(self, learning_rate(self));

    if (status != PLAIT_OK)
        return status;
    self->loss += loss;
    self->seen += rows;
    self->at.step++;
    self->at.steps_done++;
    return PLAIT_OK;
}

/* In this rank's share of the test images. */
static int count_right_answers(trainer *self)
{
    long count = self->test.count;

    return model_count_right(&self->net, &self->test,
                             (int)(count * self->all.rank / self->all.ranks),
                             (int)(count * (self->all.rank + 1) / self->all.ranks));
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

/* Learners that drift must not wait for each other here, and a recording is not to be held up. */
static plait_status end_epoch_untested(trainer *self)
{
    position *at = &self->at;

    at->epoch++;
    at->step = 0;
    if (self->all.rank == 0)
        printf("epoch %d/%d: rank 0's loss %.4f, %.1f s (%.1f s communicating)\n", at->epoch,
               at->epochs, self->loss / fmax(1, self->seen), at->elapsed_s, self->communicating_s);
    self->loss = self->seen = 0;
    return PLAIT_OK;
}

static plait_status end_training(trainer *self)
{
    const sync_method *sync = self->chosen.sync;
    plait_status status = sync->finish ? sync->finish(self) : PLAIT_OK;

    self->trained = true;
    self->cpu_s += cpu_s();
    return status;
}

static plait_status test_result(trainer *self)
{
    double sums[] = {self->cpu_s, count_right_answers(self)};
    plait_status status = sum_over_ranks(self, sums, sizeof sums / sizeof *sums);

    if (status != PLAIT_OK)
        return status;
    self->tested = true;
    self->at.accuracy_percent = 100 * sums[1] / self->test.count;
    history_report(&self->snapshots, &self->test);
    if (self->all.rank == 0)
        printf("after %d steps: test accuracy %.2f%%, %.2f s (%.2f s of CPU on all ranks)\n",
               self->at.steps_done, self->at.accuracy_percent, self->at.elapsed_s, sums[0]);
    return PLAIT_OK;
}

/* Each rank compares its weights with rank 0's, bit for bit, borrowing the gradients' room. */
static plait_status count_differing_ranks(trainer *self, double *count)
{
    model *net = &self->net;
    plait_status status = plait_broadcast(self->all.comm, net->weights, net->gradient, net->count,
                                          PLAIT_FLOAT32, 0, NULL);

    if (status != PLAIT_OK)
        return status;
    *count = memcmp(net->weights, net->gradient, net->count * sizeof(float)) != 0;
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

static bool has_more_to_learn(const trainer *self)
{
    const position *at = &self->at;

    if (self->chosen.limit_s > 0 && at->elapsed_s >= self->chosen.limit_s)
        return false;
    return at->steps ? at->steps_done < at->steps : at->epoch < at->epochs;
}

/* Does what the position says is next. */
static plait_status advance(trainer *self)
{
    const options *chosen = &self->chosen;
    position *at = &self->at;
    plait_status status;

    if (self->trained)
        return self->tested ? end_run(self) : test_result(self);
    if (!has_more_to_learn(self))
        return end_training(self);
    if (at->step * at->batch < at->images)
        status = train_step(self);
    else if (chosen->sync->drifts || chosen->record_steps)
        status = end_epoch_untested(self);
    else
        status = end_epoch(self);
    if (status == PLAIT_OK && chosen->sync->admits_newcomers &&
        at->step % STEPS_BETWEEN_ADMISSIONS == 0)
        status = team_admit(&self->all);
    return status;
}

static void record(trainer *self)
{
    int every = self->chosen.record_steps, step = self->at.steps_done;

    if (every && self->all.rank == 0 && step % every == 0 && step > self->recorded_step) {
        history_add(&self->snapshots, &self->net, step, self->at.elapsed_s);
        self->recorded_step = step;
    }
}

static position first_position(const options *chosen, int images)
{
    int steps_an_epoch = (images - 1) / chosen->batch + 1;
    /* It is lower for small batches, whose gradients are noisy. */
    double usual_rate = 0.1 * fmin(1, chosen->batch / 256.0);

    return (position){.epochs =
                          chosen->steps ? (chosen->steps - 1) / steps_an_epoch + 1 : chosen->epochs,
                      .steps = chosen->steps,
                      .batch = chosen->batch,
                      .images = images,
                      .seed = chosen->seed,
                      .first_rate = chosen->rate > 0 ? chosen->rate : usual_rate};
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
    model_randomize(&self->net, chosen->seed);
    *at = first_position(chosen, self->train.count);

    self->state[0] = (piece){at, sizeof *at};
    self->state[1] = (piece){self->net.memory, self->net.state_count * sizeof(float)};
    team_start(self->state, sizeof self->state / sizeof *self->state, &self->all);
    if (at->batch != chosen->batch || at->images != self->train.count)
        errx(1, "the job has %d images and --batch %d; give the same", at->images, at->batch);
    if (self->all.elastic && !chosen->sync->survives_deaths)
        errx(2, "this --sync cannot go on after a death; unset PLAIT_ELASTIC");
    if (chosen->sync->start && chosen->sync->start(self) != PLAIT_OK)
        errx(1, "%s", plait_last_error());
    if (self->all.rank == 0)
        printf("training on %d images: ranks %d, batch %d\n", at->images, self->all.ranks,
               at->batch);
}

int main(int argc, char **argv)
{
    trainer self = {.chosen = options_parse(argc, argv), .ordered_epoch = -1};

    setlinebuf(stdout); /* progress shows through a launcher's pipe too */
    trainer_start(&self);
    self.cpu_s = -cpu_s();
    for (double start_s = now_s() - self.at.elapsed_s; !self.finished;) {
        team_recover(&self.all, advance(&self));
        self.at.elapsed_s = now_s() - start_s;
        record(&self);
    }

    if (plait_finalize(self.all.comm) != PLAIT_OK)
        errx(1, "%s", plait_last_error());
    model_free(&self.net);
    free(self.order);
    dataset_free(&self.test);
    dataset_free(&self.train);
    return self.passed ? 0 : 1;
}
