/* The roll call before a collective fails. A rank waits only for its neighbours in the schedule,
 * which may just be waiting too. So it asks the group who has made the call, and sees who answers.
 */
#include <stdlib.h>

#include "engine/state.h"

#define ASKING_PERIOD_NS (250 * MILLISECOND_NS)

enum {
    /* It asks so many of the ranks after itself, since each may take a connection. */
    ASKED_MAX = 128,
    /* Questions without an answer that make a rank silent: since the first, or since its last. */
    FIRST_MISSES_MAX = 3,
    LATER_MISSES_MAX = 5,
};

typedef struct roll {
    uint32_t sequence;
    int64_t asked_ns;
    uint8_t answers[ASKED_MAX], misses[ASKED_MAX];
} roll;

static int asked_count(const scope *home)
{
    return MIN(home->size - 1, ASKED_MAX);
}

static int asked_rank(const scope *home, int index)
{
    return home->members[(home->rank + 1 + index) % home->size];
}

static int asked_index(const scope *home, int rank)
{
    for (int i = 0; i < asked_count(home); i++) {
        if (asked_rank(home, i) == rank)
            return i;
    }
    return -1;
}

static const roll *roll_for(const operation *late)
{
    const operation *call = operation_subject(late);
    const roll *own = call->base.home->roll;

    return own && own->sequence == call->signature.sequence ? own : NULL;
}

/* Calls are made in order, so one roll a scope will do: that of the oldest call that asks. */
void roll_call(const operation *late, int64_t now_ns)
{
    const operation *call = operation_subject(late);
    const frame head = {
        .type = FRAME_ROLL, .group = call->signature.group, .sequence = call->signature.sequence};
    scope *home = call->base.home;

    if (!home->roll && !(home->roll = calloc(1, sizeof *home->roll)))
        return;

    roll *self = home->roll;
    int64_t passed_ns = now_ns - self->asked_ns;
    if (passed_ns >= ROLL_NS || is_before(head.sequence, self->sequence) || !self->asked_ns)
        *self = (roll){.sequence = head.sequence};
    else if (head.sequence != self->sequence || passed_ns < ASKING_PERIOD_NS)
        return;
    self->asked_ns = now_ns;
    for (int i = 0; i < asked_count(home); i++) {
        peer *to = peer_get(home->owner, asked_rank(home, i));

        if (to && self->misses[i] < LATER_MISSES_MAX) {
            self->misses[i]++;
            outbound_tell(home->owner, to, &head, NULL);
        }
    }
}

void roll_hear(engine *self, peer *from, const frame *head)
{
    const scope *home = scope_find(self, head->group);

    if (head->type == FRAME_ROLL) {
        frame answer = {.type = FRAME_PRESENT, .group = head->group, .sequence = head->sequence};

        answer.count = home && is_before(head->sequence, home->made);
        outbound_tell(self, from, &answer, NULL);
        return;
    }

    roll *open = home ? home->roll : NULL;
    int index = open && open->sequence == head->sequence ? asked_index(home, from->rank) : -1;
    if (index < 0)
        return;
    open->misses[index] = 0;
    if (open->answers[index] != ATTENDANCE_CALLED)
        open->answers[index] = head->count ? ATTENDANCE_CALLED : ATTENDANCE_ABSENT;
}

attendance roll_attendance(const operation *late, int rank)
{
    const scope *home = operation_subject(late)->base.home;
    const roll *self = roll_for(late);
    int index = self ? asked_index(home, rank) : -1;

    if (index < 0 || engine_fate(home->owner, rank) == FATE_EXITED)
        return ATTENDANCE_UNKNOWN;

    attendance answer = self->answers[index];
    int most = answer == ATTENDANCE_UNKNOWN ? FIRST_MISSES_MAX : LATER_MISSES_MAX;
    return self->misses[index] >= most ? ATTENDANCE_SILENT : answer;
}

void roll_each(const operation *late, rank_visitor visit, void *context)
{
    const scope *home = operation_subject(late)->base.home;

    for (int i = 0; roll_for(late) && i < asked_count(home); i++)
        visit(context, asked_rank(home, i), NULL);
}
