#include "history.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Enough images at a time for BLAS to reach its speed. */
    TEST_ROWS = 256
};

typedef struct snapshot {
    struct snapshot *next;
    int step;
    double time_s;
    float weights[];
} snapshot;

void history_add(history *self, const model *net, int step, double time_s)
{
    snapshot *taken = malloc(sizeof *taken + net->count * sizeof(float));

    if (!taken)
        errx(1, "out of memory for snapshots; try a larger --record");
    *taken = (snapshot){.step = step, .time_s = time_s};
    memcpy(taken->weights, net->weights, net->count * sizeof(float));
    *(self->last ? &self->last->next : &self->first) = taken;
    self->last = taken;
}

void history_report(history *self, const dataset *test)
{
    model spare;

    if (!self->first)
        return;
    if (!model_create(TEST_ROWS, &spare))
        errx(1, "out of memory for testing the snapshots");
    for (snapshot *each = self->first, *next; each; each = next) {
        memcpy(spare.weights, each->weights, spare.count * sizeof(float));
        printf("snapshot at step %d, %.3f s: test accuracy %.2f%%\n", each->step, each->time_s,
               100.0 * model_count_right(&spare, test, 0, test->count) / test->count);
        next = each->next;
        free(each);
    }
    *self = (history){NULL, NULL};
    model_free(&spare);
}
