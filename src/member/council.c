/* Finds the agreement that a note is for, and answers for those that are over. */
#include <stdlib.h>

#include "base/limits.h"
#include "member/state.h"

enum {
    /* A rank is asked about an old agreement only by one that has yet to learn the result. */
    RECORDS_MAX = 64
};

_Static_assert(sizeof(note_head) + sizeof(uint32_t) + (SET_COUNT + 1) * RANKS_MAX / 8 <=
                   FRAME_NOTE_MAX,
               "a report fits into a note");

static bool has_failed(const agreement *self)
{
    return self->has_ended && !self->has_left && self->failure.status != PLAIT_OK;
}

/* That agreement; or else one that speaks for it, since this rank dropped out there. */
static agreement *find(const council *self, uint64_t group, uint32_t number)
{
    const list *lists[] = {&self->open, &self->records};
    agreement *earlier = NULL;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (each, lists[i], agreement, link) {
            if (each->given.group == group && each->given.number == number)
                return each;
            if (each->given.group == group && has_failed(each))
                earlier = each;
        }
    }
    return earlier;
}

static bool abstains(const council *self, uint64_t group)
{
    for (size_t i = 0; i < MIN(self->abstention_count, (size_t)ABSTENTIONS_MAX); i++) {
        if (self->abstentions[i] == group)
            return true;
    }
    return false;
}

/* ---- Notes ---- */

static size_t body_bytes(note_kind kind, int size)
{
    return kind == NOTE_REPORT                           ? value_bytes(size) + set_bytes(size)
           : kind == NOTE_PROPOSE || kind == NOTE_DECIDE ? value_bytes(size)
                                                         : 0;
}

static note_head answer_to(note_head heard, note_kind kind)
{
    return (note_head){.group = heard.group,
                       .number = heard.number,
                       .from = heard.to,
                       .to = heard.from,
                       .kind = (uint8_t)kind};
}

/* The figure may be NULL. */
static void answer_briefly(council *self, int rank, note_head head, note_kind kind,
                           const uint32_t *figure)
{
    head = answer_to(head, kind);
    head.has_figure = figure && head.number == 0;
    head.figure = figure ? *figure : 0;
    engine_tell(self->core, rank, TOPIC_AGREEMENT, &head, sizeof head);
}

static void answer_from_record(agreement *record, int rank, note_head head)
{
    size_t bytes = value_bytes(record->given.size);

    if (record->has_left || record->failure.status != PLAIT_OK) {
        answer_briefly(record->home, rank, head, record->has_left ? NOTE_LEAVE : NOTE_RESIGN,
                       &record->given.figure);
        return;
    }
    head = answer_to(head, NOTE_DECIDE);
    memcpy(record->outgoing, &head, sizeof head);
    memcpy(record->outgoing + sizeof head, record->accepted, bytes);
    engine_tell(record->home->core, rank, TOPIC_AGREEMENT, record->outgoing, sizeof head + bytes);
}

/* Nothing is kept for an agreement that has not started here, since the sender asks again. */
static void answer_unknown(council *self, int rank, note_head head)
{
    bool is_out = abstains(self, head.group);
    uint32_t finished = 0;

    if (is_out || engine_has_closed(self->core, head.group, &finished)) {
        answer_briefly(self, rank, head, is_out ? NOTE_RESIGN : NOTE_LEAVE, &finished);
        return;
    }
    list_each (each, &self->standbys, standby, link) {
        if (each->group == head.group && head.number == 0)
            engine_defer(self->core, &each->on_summons);
    }
}

static const char *hear(void *context, int rank, const void *note, size_t bytes)
{
    council *self = context;
    note_head head;

    if (bytes < sizeof head)
        return "a note that is cut short";
    memcpy(&head, note, sizeof head);
    if (head.kind >= NOTE_KIND_COUNT)
        return "a note of an unknown kind";

    agreement *about = find(self, head.group, head.number);
    bool wants_answer = head.kind <= NOTE_PROPOSE;
    if (!about || about->has_ended) {
        if (wants_answer && about)
            answer_from_record(about, rank, head);
        else if (wants_answer)
            answer_unknown(self, rank, head);
        return NULL;
    }

    const motion *given = &about->given;
    if (head.from >= given->size || given->members[head.from] != rank || head.to != given->rank ||
        bytes != sizeof head + body_bytes(head.kind, given->size))
        return "a note that does not fit its group";
    agreement_hear(about, &head, (const uint8_t *)note + sizeof head);
    return NULL;
}

void agreement_send(agreement *self, int member, note_kind kind)
{
    const motion *given = &self->given;
    const note_head head = {.group = given->group,
                            .ballot =
                                kind == NOTE_PROPOSE ? self->own_ballot : self->accepted_ballot,
                            .number = given->number,
                            .figure = given->figure,
                            .from = (uint16_t)given->rank,
                            .to = (uint16_t)member,
                            .kind = (uint8_t)kind};
    uint8_t *body = self->outgoing + sizeof head, *suspects = body + value_bytes(given->size);

    memcpy(self->outgoing, &head, sizeof head);
    memcpy(body, kind == NOTE_PROPOSE || kind == NOTE_DECIDE ? self->proposed : self->accepted,
           value_bytes(given->size));
    memset(suspects, 0, set_bytes(given->size));
    for (int i = 0; kind == NOTE_REPORT && i < given->size; i++) {
        if (self->delegates[i].is_out)
            set_flip(suspects, i);
    }
    if (kind <= NOTE_REPORT)
        scope_remind(given->calls, given->members[member]);
    engine_tell(self->home->core, given->members[member], TOPIC_AGREEMENT, self->outgoing,
                sizeof head + body_bytes(kind, given->size));
}

/* ---- The lives of agreements ---- */

static agreement *allocate(council *home, const motion *given)
{
    size_t size = (size_t)given->size, value = value_bytes(given->size);
    size_t note = sizeof(note_head) + body_bytes(NOTE_REPORT, given->size);
    agreement *self = calloc(1, sizeof *self + size * sizeof(delegate) + 4 * value + note);

    if (!self)
        return NULL;
    self->home = home;
    self->given = *given;
    self->accepted = (uint8_t *)(self->delegates + size);
    self->inherited = self->accepted + value;
    self->proposed = self->inherited + value;
    self->draft = self->proposed + value;
    self->outgoing = self->draft + value;
    list_init(&self->watch.link);
    list_init(&self->advance.link);
    list_append(&home->open, &self->link);
    return self;
}

plait_status agreement_start(council *home, const motion *given, agreement **out, fault *why)
{
    const agreement *earlier = find(home, given->group, given->number);
    agreement *self = allocate(home, given);

    if (!self)
        return fault_no_memory(why);
    if (earlier || abstains(home, given->group)) {
        self->has_ended = true;
        if (earlier)
            self->failure = earlier->failure;
        else
            fault_write(&self->failure, PLAIT_ERROR_EVICTED,
                        "rank %d (%s) is out: it gave up a call whose outcome was still open",
                        WHO(home->core, engine_rank(home->core)));
        engine_defer(home->core, given->ended);
    } else {
        agreement_begin(self);
    }
    *out = self;
    return PLAIT_OK;
}

void agreement_release(agreement *self)
{
    if (!self)
        return;

    council *home = self->home;
    self->has_left = !self->has_ended;
    agreement_stop(self);
    list_remove(&self->link);
    list_append(&home->records, &self->link);
    if (home->record_count == RECORDS_MAX)
        free(list_pop(&home->records, agreement, link));
    else
        home->record_count++;
}

void council_stand_by(council *self, standby *added)
{
    list_init(&added->on_summons.link);
    list_append(&self->standbys, &added->link);
}

void council_abstain(council *self, uint64_t group, const fault *why)
{
    list_each (each, &self->open, agreement, link) {
        if (each->given.group == group)
            agreement_resign(each, why);
    }
    self->abstentions[self->abstention_count++ % ABSTENTIONS_MAX] = group;
}

plait_status council_create(engine *core, council **out, fault *why)
{
    council *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->core = core;
    list_init(&self->open);
    list_init(&self->records);
    list_init(&self->standbys);
    engine_listen(core, TOPIC_AGREEMENT, (listener){self, hear, NULL});
    *out = self;
    return PLAIT_OK;
}

void council_free(council *self)
{
    if (!self)
        return;
    engine_listen(self->core, TOPIC_AGREEMENT, (listener){0});
    list_each (each, &self->records, agreement, link)
        free(each);
    free(self);
}
