/* The expert traffic: tokens are routed, sent to their experts' ranks, and sent back. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "cli/moe/moe.h"
#include "io/clock.h"

/* Blocks of 32-bit words, one for each rank. */
typedef struct blocks {
    size_t *counts;
    uint32_t *words;
    size_t capacity;
} blocks;

typedef struct layer {
    plait_comm *group;
    const moe_options *options;
    int rank, size;
    size_t expert_count;
    double *weights; /* of expert i, which lies on rank i % size */
    bool *chosen;
    uint64_t draws;
    blocks routed, received, combined;
    moe_tally *done;
} layer;

/* Among the experts that the token has not chosen yet. */
static size_t draw_expert(layer *self)
{
    double total = 0;
    size_t last = 0;

    for (size_t i = 0; i < self->expert_count; i++)
        total += self->chosen[i] ? 0 : self->weights[i];

    double left = total * ldexp((double)hash_add(hash_add(0, self->rank), self->draws++), -64);
    for (size_t i = 0; i < self->expert_count && left >= 0; i++) {
        if (!self->chosen[i]) {
            left -= self->weights[i];
            last = i;
        }
    }
    return last;
}

static void route(layer *self)
{
    const moe_options *options = self->options;

    for (int to = 0; to < self->size; to++)
        self->routed.counts[to] = self->received.counts[to] = options->even_bytes / 4;
    for (int64_t token = 0; !options->even_bytes && token < options->tokens; token++) {
        memset(self->chosen, 0, self->expert_count);
        for (int64_t k = 0; k < options->top_k; k++) {
            size_t expert = draw_expert(self);

            self->chosen[expert] = true;
            self->routed.counts[expert % (size_t)self->size] += options->token_bytes / 4;
        }
    }
}

static bool make_room(blocks *self, const size_t *counts, int size)
{
    size_t total = 1;

    for (int i = 0; i < size; i++)
        total += counts[i];
    if (total <= self->capacity)
        return true;
    free(self->words);
    self->words = calloc(total, 2 * sizeof *self->words);
    self->capacity = self->words ? 2 * total : 0;
    return self->words;
}

static uint32_t first_word(int from, int to, int64_t sample)
{
    return (uint32_t)hash_add(hash_add(hash_add(0, from), to), sample);
}

static void fill(layer *self, int64_t sample)
{
    uint32_t *next = self->routed.words;

    for (int to = 0; to < self->size; to++) {
        uint32_t word = first_word(self->rank, to, sample);

        for (size_t i = 0; i < self->routed.counts[to]; i++)
            *next++ = word++;
    }
}

/* Tokens that have come back are as they went. */
static void check(layer *self, int64_t sample)
{
    const uint32_t *next = self->received.words;
    size_t returned = 0;

    for (int from = 0; from < self->size; from++) {
        uint32_t word = first_word(from, self->rank, sample);

        for (size_t i = 0; i < self->received.counts[from]; i++)
            self->done->wrong += *next++ != word++;
        returned += self->options->even_bytes ? 0 : self->routed.counts[from];
    }
    for (size_t i = 0; i < returned; i++)
        self->done->wrong += self->combined.words[i] != self->routed.words[i];
}

static plait_status exchange(layer *self, const blocks *from, uint32_t *to, const size_t *to_counts,
                             fault *why)
{
    for (int i = 0; i < self->size; i++)
        self->done->sent_bytes += i == self->rank ? 0 : 4 * (int64_t)from->counts[i];
    return library_check(plait_alltoallv(self->group, from->words, to, from->counts, NULL,
                                         to_counts, NULL, PLAIT_UINT32, NULL),
                         why);
}

static plait_status dispatch_and_combine(layer *self, fault *why)
{
    bool routes = !self->options->even_bytes;

    if (routes &&
        library_check(plait_alltoall(self->group, self->routed.counts, self->received.counts,
                                     sizeof(size_t), PLAIT_UINT8, NULL),
                      why))
        return why->status;
    if (!make_room(&self->received, self->received.counts, self->size))
        return fault_no_memory(why);
    if (exchange(self, &self->routed, self->received.words, self->received.counts, why))
        return why->status;
    return routes ? exchange(self, &self->received, self->combined.words, self->routed.counts, why)
                  : PLAIT_OK;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the caller frees all that the layer holds */
static plait_status take_samples(layer *self, int64_t *times_ns, fault *why)
{
    const moe_options *options = self->options;
    int64_t due_ns = clock_now_ns();

    for (int64_t sample = -options->warmup_samples; sample < options->samples; sample++) {
        route(self);
        if (!make_room(&self->routed, self->routed.counts, self->size) ||
            !make_room(&self->combined, self->routed.counts, self->size))
            return fault_no_memory(why);
        fill(self, sample);
        due_ns += options->period_ns;

        struct timespec due = {due_ns / SECOND_NS, due_ns % SECOND_NS};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
            continue;

        int64_t began_ns = clock_now_ns();
        if (dispatch_and_combine(self, why))
            return why->status;
        if (sample >= 0)
            times_ns[sample] = clock_now_ns() - began_ns;
        self->done->calls++;
        check(self, sample);
    }
    return PLAIT_OK;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

plait_status moe_run_experts(plait_comm *group, const moe_options *options, int64_t *times_ns,
                             moe_tally *out, fault *why)
{
    size_t size = (size_t)plait_size(group), expert_count = size * (size_t)options->experts;
    layer self = {
        .group = group,
        .options = options,
        .rank = plait_rank(group),
        .size = (int)size,
        .expert_count = expert_count,
        .weights = calloc(expert_count, sizeof(double)),
        .chosen = calloc(expert_count, sizeof(bool)),
        .routed.counts = calloc(size, sizeof(size_t)),
        .received.counts = calloc(size, sizeof(size_t)),
        .done = out,
    };
    bool whole = self.weights && self.chosen && self.routed.counts && self.received.counts;

    for (size_t i = 0; whole && i < expert_count; i++)
        self.weights[i] = pow((double)(i + 1), -options->skew);

    plait_status status = whole ? take_samples(&self, times_ns, why) : fault_no_memory(why);
    free(self.combined.words);
    free(self.received.words);
    free(self.routed.words);
    free(self.received.counts);
    free(self.routed.counts);
    free(self.chosen);
    free(self.weights);
    return status;
}
