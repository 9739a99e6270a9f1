/* Scopes: finding them by a frame's group, failing them, and remembering those that are closed. */
#include <stdlib.h>

#include "engine/state.h"

scope *scope_find(engine *self, uint64_t id)
{
    list_each (known, &self->buckets[id % SCOPE_BUCKETS], scope, in_bucket) {
        if (known->id == id)
            return known;
    }
    return NULL;
}

static scope *create(engine *self, uint64_t id)
{
    scope *added = calloc(1, sizeof *added);

    if (!added)
        return NULL;
    added->owner = self;
    added->id = id;
    list_append(&self->buckets[id % SCOPE_BUCKETS], &added->in_bucket);
    list_init(&added->operations);
    list_init(&added->early);
    list_init(&added->messages);
    list_init(&added->offers);
    list_init(&added->offers_out_of_turn);
    return added;
}

static void tell_failure(engine *self, peer *to, uint64_t id, const fault *why, bool is_deserted)
{
    frame head = {
        .type = FRAME_FAIL, .group = id, .count = is_deserted, .op = (uint8_t)why->status};

    head.length = (uint32_t)strlen(why->text);
    outbound_tell(self, to, &head, why->text);
}

/* Each rank passes the news to the members that it has met, which links the whole job. A smaller
 * group may not be linked yet, so there it also tells the two beside it. One that is still left out
 * learns it from the answer to its next frame. */
static void spread_failure(scope *self, const fault *why)
{
    engine *owner = self->owner;

    for (int i = 0; i < self->size; i++) {
        int distance = abs(i - self->rank), member = self->members[i];
        bool beside = self->size < owner->size && distance > 0 &&
                      (distance == 1 || distance == self->size - 1);
        peer *to = beside ? peer_get(owner, member) : owner->peers[member];

        if (to && (beside || to->met))
            tell_failure(owner, to, self->id, why, self->is_deserted);
    }
}

plait_status scope_open(engine *owner, uint64_t id, const int *members, int size, int rank,
                        scope **out, fault *why)
{
    scope *self = scope_find(owner, id);

    if (!self && !(self = create(owner, id)))
        return fault_no_memory(why);
    if (self->members)
        return fault_set(why, PLAIT_ERROR_MISMATCH, "two groups have one identifier");
    self->members = members;
    self->size = size;
    self->rank = rank;
    for (int i = 0; i < size; i++)
        owner->known_size = MAX(owner->known_size, members[i] + 1);
    if (self->spread)
        spread_failure(self, &self->failure);
    message_admit_offers(self);
    *out = self;
    return PLAIT_OK;
}

static void drop_held(scope *self)
{
    held_clear(self->owner, &self->early);
    held_clear(self->owner, &self->offers);
    held_clear(self->owner, &self->offers_out_of_turn);
}

void scope_free(scope *self)
{
    drop_held(self);
    list_remove(&self->in_bucket);
    if (self->twin)
        self->twin->twin = NULL;
    free(self->roll);
    free(self->mail);
    free(self);
}

void scope_close(scope *self, bool is_fleeting)
{
    engine *owner = self->owner;

    owner->graves[is_fleeting][owner->burial_counts[is_fleeting]++ % GRAVE_COUNT] =
        (grave){self->id, self->posted};
    scope_free(self);
}

const fault *scope_failure(const scope *self)
{
    return self->ended ? &self->failure : NULL;
}

bool scope_lacks_member(scope *self)
{
    const engine *owner = self->owner;

    for (int i = 0; self->gone_count != owner->gone_count && i < self->size; i++)
        self->lacks_member |= engine_fate(owner, self->members[i]) != FATE_PRESENT;
    self->gone_count = owner->gone_count;
    return self->lacks_member;
}

bool scope_is_deserted(const scope *self)
{
    return self->is_deserted;
}

uint32_t scope_sequence(const scope *self)
{
    return self->made;
}

bool scope_is_settled(const scope *self)
{
    list_each (posted, &self->messages, message, base.in_scope) {
        if (posted->sending || posted->matched)
            return false;
    }
    return list_is_empty(&self->operations);
}

/* ---- Failing ---- */

/* Credit may cross with the last chunk, and is harmless. But a call that this rank will never make
 * would keep its sender waiting. */
static void answer_from_grave(engine *self, peer *from, const frame *head, uint32_t sequence)
{
    bool numbered = head->type == FRAME_DATA || head->type == FRAME_CREDIT;
    fault why;

    if (numbered ? is_before(head->sequence, sequence)
                 : head->type != FRAME_OFFER || (head->flags & FRAME_EAGER))
        return;
    fault_write(&why, PLAIT_ERROR_PEER, "rank %d (%s) has finalized the group, or is shrinking it",
                WHO(self, self->rank));
    tell_failure(self, from, head->group, &why, true);
}

/* Their senders will not ask again. */
static void answer_held(scope *self)
{
    list *lists[] = {&self->early, &self->offers, &self->offers_out_of_turn};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_each (kept, lists[i], held, link)
            answer_from_grave(self->owner, kept->from, &kept->head, self->posted);
    }
}

static void cancel(scope *self, task *failed)
{
    list_each (with, &self->owner->known_peers, peer, known) {
        inbound_withdraw(with, failed);
        outbound_withdraw(self->owner, with, failed);
    }
    if (!failed->is_message)
        operation_release((operation *)failed);
    task_end(failed, self->failure.status);
}

void scope_end(scope *self, const fault *why)
{
    const operation *oldest = list_first(&self->operations, operation, base.in_scope);

    if (self->ended)
        return;
    self->ended = true;
    self->failure = *why;
    self->posted = oldest ? oldest->signature.sequence : self->posted;
    self->first_inactive = NULL;
    list_each (failed, &self->operations, task, in_scope)
        cancel(self, failed);
    list_each (failed, &self->messages, task, in_scope)
        cancel(self, failed);
    if (!self->spread)
        answer_held(self);
    drop_held(self);
}

void scope_fail(scope *self, const fault *why)
{
    if (self->ended)
        return;
    self->spread = true;
    scope_end(self, why);
    spread_failure(self, why);
    if (self->twin)
        scope_fail(self->twin, why);
}

void scope_revoke(scope *self, const fault *why)
{
    if (self->ended && !self->spread)
        spread_failure(self, why);
    scope_fail(self, why);
}

void scope_remind(scope *self, int rank)
{
    peer *to = self->spread ? peer_get(self->owner, rank) : NULL;

    if (to)
        tell_failure(self->owner, to, self->id, &self->failure, self->is_deserted);
}

static bool is_idle(const scope *self)
{
    return !self || list_is_empty(&self->operations);
}

static bool keeps_others_waiting(const scope *self)
{
    list_each (kept, &self->early, held, link) {
        if (kept->head.flags & FRAME_WANTS_CREDIT)
            return is_idle(self) && is_idle(self->twin);
    }
    list_each (kept, &self->offers, held, link) {
        if (!(kept->head.flags & FRAME_EAGER))
            return true;
    }
    return false;
}

void engine_fail_awaited(engine *self, const fault *why)
{
    for (int i = 0; i < SCOPE_BUCKETS; i++) {
        list_each (each, &self->buckets[i], scope, in_bucket) {
            if (each->members && keeps_others_waiting(each))
                scope_fail(each, why);
        }
    }
}

bool scope_has_spread(const scope *self)
{
    return self->spread;
}

void scope_desert(scope *self, const fault *why)
{
    self->is_deserted |= !self->ended;
    scope_fail(self, why);
}

void scope_tie(scope *self, scope *other)
{
    self->twin = other;
    other->twin = self;
    if (self->spread)
        scope_fail(other, &self->failure);
    else if (other->spread)
        scope_fail(self, &other->failure);
}

void scope_hear_failure(scope *self, const frame *head, const void *payload)
{
    fault why;

    fault_import(&why, head->op, payload, head->length);
    if (self->owner->is_accused && why.status == PLAIT_ERROR_PEER)
        fault_append(&why, "; rank %d has been given up, and is out of the job if most ranks agree",
                     self->owner->rank);
    self->owner->is_accused = false;
    self->is_deserted = head->count;
    scope_fail(self, &why);
}

void scope_starve(scope *self)
{
    fault why;

    fault_write(&why, PLAIT_ERROR_MEMORY, "rank %d (%s) is out of memory",
                WHO(self->owner, self->owner->rank));
    scope_fail(self, &why);
}

/* ---- Frames for scopes that are not, or no longer, open ---- */

static const grave *find_grave(const engine *self, uint64_t id)
{
    for (size_t yard = 0; yard < COUNT_OF(self->graves); yard++) {
        for (size_t i = 0; i < MIN(self->burial_counts[yard], (size_t)GRAVE_COUNT); i++) {
            if (self->graves[yard][i].id == id)
                return &self->graves[yard][i];
        }
    }
    return NULL;
}

bool engine_has_closed(engine *self, uint64_t id, uint32_t *sequence)
{
    const grave *closed = find_grave(self, id);

    if (closed && sequence)
        *sequence = closed->sequence;
    return closed;
}

scope *scope_admit(engine *self, peer *from, const frame *head)
{
    scope *home = scope_find(self, head->group);

    if (home && !home->ended)
        return home;
    if (home && !home->spread) {
        answer_from_grave(self, from, head, home->posted);
    } else if (home) {
        if (head->type != FRAME_FAIL)
            tell_failure(self, from, home->id, &home->failure, home->is_deserted);
    } else {
        const grave *closed = find_grave(self, head->group);

        if (closed)
            answer_from_grave(self, from, head, closed->sequence);
        else if ((home = create(self, head->group)))
            return home;
        else
            peer_starve(self, from);
    }
    return NULL;
}
