/* A Wildfire's life, and the notes between its learners. */
#include <stdlib.h>

#include "group/wildfire/state.h"

_Static_assert(sizeof(struct commit) <= FRAME_NOTE_MAX, "a subset fits into a note");

static size_t word_bytes(const word *head)
{
    return sizeof *head + head->count * sizeof(place);
}

static void address(const wildfire *self, int learner, word *head)
{
    head->fire = self->learners->id;
    head->from = (uint16_t)self->learners->rank;
    head->to = (uint16_t)learner;
}

void word_send(wildfire *self, int learner, word said)
{
    address(self, learner, &said);
    engine_tell(self->core, self->learners->members[learner], TOPIC_WILDFIRE, &said, sizeof said);
}

void commit_send(wildfire *self, int learner, struct commit *said)
{
    address(self, learner, &said->head);
    engine_tell(self->core, self->learners->members[learner], TOPIC_WILDFIRE, said,
                word_bytes(&said->head));
}

/* A subset that this rank has had its part in needs no word. */
static void answer_as_gone(engine *core, int rank, const word *heard)
{
    bool wants_answer =
        heard->kind <= WORD_HURRY || heard->kind == WORD_ASK ||
        (heard->kind == WORD_COMMIT && !engine_has_closed(core, heard->subset, NULL));
    const word answer = {.fire = heard->fire,
                         .subset = heard->subset,
                         .from = heard->to,
                         .to = heard->from,
                         .kind = WORD_GONE};

    if (wants_answer)
        engine_tell(core, rank, TOPIC_WILDFIRE, &answer, sizeof answer);
}

static const char *hear_commit(wildfire *self, const void *note, size_t bytes)
{
    struct commit *heard = &self->passing;
    uint32_t least = 0;

    memcpy(heard, note, bytes);
    for (const place *it = heard->places; it < heard->places + heard->head.count; it++) {
        if (it->learner < least || it->learner >= (uint32_t)self->learners->size)
            return "a subset whose members are out of order or out of range";
        least = it->learner + 1;
    }
    learner_hear_commit(self, heard);
    return NULL;
}

static const char *hear(void *shared, int rank, const void *note, size_t bytes)
{
    wildfire *self = ((context *)shared)->fires;
    word heard;

    if (bytes < sizeof heard)
        return "a note that is cut short";
    memcpy(&heard, note, sizeof heard);
    if (heard.kind >= WORD_KIND_COUNT || heard.count > SUBSET_MAX || bytes != word_bytes(&heard))
        return "a note of an unknown kind or a wrong length";
    while (self && self->learners->id != heard.fire)
        self = self->next;
    if (!self || self->outcome.failure) {
        answer_as_gone(((context *)shared)->core, rank, &heard);
        return NULL;
    }
    if (heard.from >= self->learners->size || self->learners->members[heard.from] != rank)
        return "another learner's name";
    self->fellows[heard.from].is_mute = self->fellows[heard.from].is_missed = false;
    if (heard.kind == WORD_COMMIT)
        return hear_commit(self, note, bytes);
    convener_hear(self, &heard);
    learner_hear(self, &heard);
    convener_advance(self);
    return NULL;
}

plait_status wildfire_create(group *learners, const wildfire_rules *rules, wildfire **out,
                             fault *why)
{
    context *shared = learners->shared;
    size_t size = (size_t)learners->size;
    wildfire *self = calloc(1, sizeof *self + size * (sizeof(fellow) + sizeof(int)));

    if (!self)
        return fault_no_memory(why);
    if (rules->mode != PLAIT_WILDFIRE_READY &&
        rota_create(learners->cache.where, rules->mode, rules->group_size, rules->seed,
                    &self->turns, why)) {
        free(self);
        return why->status;
    }
    self->learners = learners;
    self->core = shared->core;
    self->rules = *rules;
    self->scratch = (int *)(self->fellows + size);
    for (int i = 0; i < learners->size; i++)
        self->fellows[i].circle = i;
    learner_open(self);
    averaging_open(self);
    self->next = shared->fires;
    shared->fires = learners->fire = self;
    engine_listen(self->core, TOPIC_WILDFIRE, (listener){shared, hear, NULL});
    *out = self;
    return PLAIT_OK;
}

void wildfire_free(wildfire *self)
{
    wildfire **link = &self->learners->shared->fires;

    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    self->learners->fire = NULL;
    list_remove(&self->watch.link);
    averaging_close(self);
    rota_free(self->turns);
    free(self);
}

bool wildfire_is_busy(const wildfire *self)
{
    return self->doing != STAGE_IDLE;
}

const wildfire_outcome *wildfire_result(const wildfire *self)
{
    return &self->outcome;
}
