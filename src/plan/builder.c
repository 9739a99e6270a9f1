#include "plan/builder.h"

#include <stdlib.h>
#include <string.h>

#include "plan/assemble.h"
#include "plan/keys.h"

enum {
    FIRST_CAPACITY = 32
};

/* A cell that is no memory. Each await writes a bit of it, and a signal reads what is written. */
#define NEWS_CELL UINT32_MAX

static void append(builder *self, growing *array, const void *item, size_t item_size)
{
    if (self->failed)
        return;
    if (array->count == array->capacity) {
        uint32_t capacity = array->capacity ? 2 * array->capacity : FIRST_CAPACITY;
        void *items = capacity > array->count ? realloc(array->items, capacity * item_size) : NULL;

        if (!items) {
            self->failed = true;
            return;
        }
        array->items = items;
        array->capacity = capacity;
    }
    memcpy((char *)array->items + array->count++ * item_size, item, item_size);
}

/* A step's touches and sources are added first, and then the step. */
static void add_touch(builder *self, uint32_t cell, uint32_t begin, uint32_t end, bool writes)
{
    touch made = {key_of(cell, begin), key_of(cell, end), self->steps.count, writes};

    append(self, &self->touches, &made, sizeof made);
}

static void add_source(builder *self, span part, store source)
{
    append(self, &self->sources, &source, sizeof source);
    add_touch(self, role_cell(&self->who, source, part.block), part.begin, part.end, false);
}

static void add_step(builder *self, step made)
{
    append(self, &self->steps, &made, sizeof made);
}

static void add_writing_step(builder *self, step made)
{
    span part = made.part;

    add_touch(self, role_cell(&self->who, made.target, part.block), part.begin, part.end, true);
    add_step(self, made);
}

store build_temporary(builder *self, span part)
{
    store made = STORE_TEMPORARY + self->temporaries.count;

    append(self, &self->temporaries, &part, sizeof part);
    return made;
}

void build_send(builder *self, int peer, holding data)
{
    add_source(self, data.part, data.at);
    add_step(self, (step){.type = STEP_SEND,
                          .part = data.part,
                          .source_count = 1,
                          .peer = peer,
                          .way = self->way});
}

void build_receive(builder *self, int peer, span part, store target)
{
    add_writing_step(self,
                     (step){.type = STEP_RECEIVE, .part = part, .target = target, .peer = peer});
}

store build_receive_aside(builder *self, int peer, span part)
{
    store target = build_temporary(self, part);

    build_receive(self, peer, part, target);
    return target;
}

void build_copy(builder *self, holding data, store target)
{
    uint32_t block = data.part.block;

    if (role_cell(&self->who, data.at, block) == role_cell(&self->who, target, block))
        return;
    add_source(self, data.part, data.at);
    add_writing_step(
        self, (step){.type = STEP_COPY, .part = data.part, .target = target, .source_count = 1});
}

void build_operand(builder *self, store source)
{
    append(self, &self->operands, &source, sizeof source);
}

holding build_reduce(builder *self, span part, store target, stage reached)
{
    const store *operands = self->operands.items;

    for (uint32_t i = 0; i < self->operands.count; i++)
        add_source(self, part, operands[i]);
    add_writing_step(self, (step){.type = STEP_REDUCE,
                                  .part = part,
                                  .target = target,
                                  .source_count = self->operands.count,
                                  .final = reached == SUM_FINAL});
    self->operands.count = 0;
    return (holding){part, target};
}

store build_sum_store(builder *self, holding mine)
{
    if (role_has(&self->who, STORE_OUTPUT, mine.part.block))
        return STORE_OUTPUT;
    return mine.at >= STORE_TEMPORARY ? mine.at : build_temporary(self, mine.part);
}

holding build_absorb(builder *self, int peer, holding mine, stage reached)
{
    build_operand(self, mine.at);
    build_operand(self, build_receive_aside(self, peer, mine.part));
    return build_reduce(self, mine.part, build_sum_store(self, mine), reached);
}

holding build_result(const builder *self, span part)
{
    bool given =
        !collective_reduces(self->who.kind) && role_has(&self->who, STORE_INPUT, part.block);

    return (holding){part, given ? STORE_INPUT : STORE_OUTPUT};
}

void build_signal(builder *self, int peer)
{
    store source = STORE_INPUT;

    append(self, &self->sources, &source, sizeof source);
    add_touch(self, NEWS_CELL, 0, self->await_count, false);
    add_step(self, (step){.type = STEP_SEND, .part = SPAN_WHOLE, .source_count = 1, .peer = peer});
}

void build_await(builder *self, int peer)
{
    add_touch(self, NEWS_CELL, self->await_count, self->await_count + 1, true);
    add_step(
        self,
        (step){.type = STEP_RECEIVE, .part = SPAN_WHOLE, .target = STORE_OUTPUT, .peer = peer});
    self->await_count++;
}

plait_status builder_finish(builder *self, footprint needs, schedule **out, fault *why)
{
    plait_status status = self->failed ? fault_no_memory(why) : assemble(self, needs, out, why);

    free(self->operands.items);
    free(self->touches.items);
    free(self->temporaries.items);
    free(self->sources.items);
    free(self->steps.items);
    return status;
}
