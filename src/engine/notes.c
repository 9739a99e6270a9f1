/* Notes, chores, lookouts and alarms. They run between the engine's own steps, so they may call it.
 */
#include "engine/state.h"

void engine_listen(engine *self, topic about, listener added)
{
    self->listeners[about] = added;
}

void engine_tell(engine *self, int rank, topic about, const void *note, size_t bytes)
{
    const frame head = {.type = FRAME_NOTE, .step = (uint16_t)about, .length = (uint32_t)bytes};
    peer *to = self->leaving ? NULL : peer_get(self, rank);

    if (to)
        outbound_tell(self, to, &head, note);
}

void engine_tell_all(engine *self, int except, topic about, const void *note, size_t bytes)
{
    list_each (to, &self->known_peers, peer, known) {
        if (to->met && to->rank != except)
            engine_tell(self, to->rank, about, note, bytes);
    }
}

void note_keep(engine *self, peer *from, const frame *head, const void *payload)
{
    if (head->step >= TOPIC_COUNT) {
        peer_reject(self, from, "a note on an unknown topic");
        return;
    }

    held *kept = held_create(self, from, head);
    if (!kept)
        return;
    if (head->length)
        memcpy(kept->payload, payload, head->length);
    list_append(&self->notes, &kept->link);
}

static void note_free(engine *self, held *done)
{
    bins_give(&self->memory, done, sizeof *done + done->head.length);
}

static void hand_over(engine *self, held *next)
{
    const listener *to = &self->listeners[next->head.step];
    const char *flaw =
        to->hear ? to->hear(to->context, next->from->rank, next->payload, next->head.length) : NULL;

    if (flaw)
        peer_reject(self, next->from, flaw);
    note_free(self, next);
}

bool notes_work(engine *self)
{
    chore *due = list_pop(&self->chores, chore, link);
    held *next = due ? NULL : list_pop(&self->notes, held, link);

    if (due)
        due->run(due);
    else if (next)
        hand_over(self, next);
    return due || next;
}

void notes_clear(engine *self)
{
    for (held *next; (next = list_pop(&self->notes, held, link));)
        note_free(self, next);
}

void engine_defer(engine *self, chore *wanted)
{
    if (list_is_empty(&wanted->link))
        list_append(&self->chores, &wanted->link);
}

void engine_post_lookout(engine *self, lookout *added)
{
    list_append(&self->lookouts, &added->link);
}

void lookouts_look(engine *self, int64_t elapsed_ns)
{
    list_each (each, &self->lookouts, lookout, link)
        each->look(each, elapsed_ns);
}

int64_t engine_now_ns(const engine *self)
{
    return self->now_ns;
}

void engine_set_alarm(engine *self, alarm_clock *wanted, int64_t at_ns)
{
    wanted->at_ns = at_ns;
    if (list_is_empty(&wanted->link))
        list_append(&self->alarms, &wanted->link);
}

int64_t alarms_ring(engine *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;

    self->now_ns = now_ns;
    list_each (each, &self->alarms, alarm_clock, link) {
        next_ns = MIN(next_ns, MAX(each->at_ns, now_ns));
        if (each->at_ns <= now_ns) {
            list_remove(&each->link);
            engine_defer(self, &each->ring);
        }
    }
    return next_ns;
}
