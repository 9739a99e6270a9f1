#include "group/course.h"

#include <stdlib.h>

#include "group/request.h"

/* No member has started so many more calls than another. */
#define LAG_MAX (UINT32_C(1) << 24)

/* The calls that are planned on one state of the fabric. */
typedef struct era {
    list link;
    uint32_t first;
    bool has_begun;
    remnant *view; /* NULL for the whole fabric */
    plans cache;   /* its placement is NULL until it is used */
} era;

struct course {
    group *owner;
    scope *talks;
    subscriber listening;
    uint64_t stamp; /* of what was last agreed */
    uint32_t first; /* and from which call on */
    list eras;      /* the present one first; none until there is news */

    uint32_t *marks; /* and then how far past the first call this rank is; NULL between rounds */
    struct request round;
    bool is_over, is_doomed;
};

/* ---- Eras ---- */

static void era_free(era *self)
{
    list_remove(&self->link);
    plans_close(&self->cache);
    remnant_release(self->view);
    free(self);
}

static bool has_all_hosts(const group *owner, const remnant *view)
{
    for (int i = 0; i < owner->size; i++) {
        if (view->hosts[owner->shared->sites[owner->members[i]]] == FABRIC_NONE)
            return false;
    }
    return true;
}

/* Takes over the view. */
static plait_status add_era(course *self, remnant *view, fault *why)
{
    era *last = NULL;

    list_each (each, &self->eras, era, link)
        last = each;

    if (view && !has_all_hosts(self->owner, view)) {
        remnant_release(view);
        view = NULL;
    }

    bool is_new = view != (last ? last->view : NULL);
    era *added = is_new ? calloc(1, sizeof *added) : NULL;
    if (!added) {
        remnant_release(view);
        return is_new ? fault_no_memory(why) : PLAIT_OK;
    }
    added->first = self->first;
    added->view = view;
    list_append(&self->eras, &added->link);
    if (last && last->first == self->first)
        era_free(last);
    return PLAIT_OK;
}

plait_status course_plans(course *self, uint32_t sequence, plans **out, fault *why)
{
    const plans *whole = &self->owner->cache;
    era *present = NULL;

    list_each (each, &self->eras, era, link) {
        if (!each->has_begun && is_before(sequence, each->first))
            break;
        if (present)
            era_free(present);
        present = each;
        present->has_begun = true;
    }
    if (present && present->view && !present->cache.where) {
        placement *where = NULL;

        if (group_place(self->owner, present->view, &where, why) != PLAIT_OK)
            return why->status;
        present->cache = plans_open(where, whole->speed, whole->scratch_bytes);
    }
    *out = present && present->view ? &present->cache : &self->owner->cache;
    return PLAIT_OK;
}

/* ---- Rounds ---- */

/* A round has no time limit, since a member may open the group when it likes; but it takes on that
 * of the first call that it holds up. */
void course_check(course *self)
{
    const operation *held = scope_next_waiting(self->owner->home, NULL);
    task *round = &self->round.base;

    if (held && self->is_doomed) {
        scope_fail(self->owner->home, scope_failure(self->talks));
    } else if (held && self->marks && round->timeout_ns == FOREVER_NS) {
        round->timeout_ns = held->base.timeout_ns;
        round->started_ns = -1;
    }
}

/* A member that has left has made all its calls, so the old plans stand. One that died may have let
 * some ranks change plans, but no collective could do without it. */
static void give_up(course *self)
{
    scope_starve(self->talks); /* unless it has failed, that is the cause */
    self->is_over = true;
    self->is_doomed = !scope_is_deserted(self->talks);
    if (self->is_doomed)
        course_check(self);
    else
        scope_resume(self->owner->home);
}

static void on_round(struct request *round)
{
    course *self = OWNER_OF(round, course, round);

    engine_defer(self->owner->shared->core, &self->listening.on_news);
}

static plait_status begin_round(course *self, fault *why)
{
    const health *known = self->owner->shared->wellbeing;
    size_t count = health_mark_count(known);
    uint32_t next = scope_hold(self->owner->home), *marks = calloc(count + 1, sizeof *marks);
    const call greatest = {.kind = COLLECTIVE_ALLREDUCE,
                           .send.base = marks,
                           .recv.base = marks,
                           .count = count + 1,
                           .dtype = PLAIT_UINT32,
                           .op = PLAIT_MAX};

    if (!marks)
        return fault_no_memory(why);
    memcpy(marks, health_marks(known), count * sizeof *marks);
    marks[count] = next - self->first < UINT32_MAX - LAG_MAX ? next - self->first : 0;
    self->marks = marks;
    if (request_own(self->owner, self->talks, &greatest, &self->round, why) != PLAIT_OK)
        return why->status;
    self->round.ended = on_round;
    self->round.base.title = "agreeing on the fabric";
    self->round.base.timeout_ns = FOREVER_NS;
    operation_post(self->talks, &self->round.collective);
    course_check(self);
    return PLAIT_OK;
}

static plait_status end_round(course *self, fault *why)
{
    health *known = self->owner->shared->wellbeing;
    scope *home = self->owner->home;
    remnant *view = NULL;
    plait_status status = self->round.status;

    if (status != PLAIT_OK)
        return status;
    self->first += self->marks[health_mark_count(known)];
    if ((status = health_adopt(known, self->marks, &self->stamp, &view, why)) == PLAIT_OK)
        status = add_era(self, view, why);
    for (operation *waiting = NULL; !status && (waiting = scope_next_waiting(home, waiting));) {
        if (!is_before(waiting->signature.sequence, self->first))
            status = request_plan_again(OWNER_OF(waiting, struct request, collective), why);
    }
    if (status == PLAIT_OK)
        scope_resume(home);
    free(self->marks);
    self->marks = NULL;
    return status;
}

/* News reaches every member, and all know what was last agreed. So all begin the next round. Calls
 * run between two rounds, so that a stream of news cannot starve them. */
static void on_news(chore *due)
{
    course *self = OWNER_OF(due, course, listening.on_news);
    fault why;

    if (self->is_over || (self->marks && !self->round.done))
        return;
    if ((self->marks && end_round(self, &why) != PLAIT_OK) ||
        (health_stamp(self->owner->shared->wellbeing) != self->stamp &&
         begin_round(self, &why) != PLAIT_OK))
        give_up(self);
}

/* ---- Life ---- */

plait_status course_create(group *owner, course **out, fault *why)
{
    course *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    if (group_open_scope(owner, SCOPE_TALKS, &self->talks, why) != PLAIT_OK) {
        free(self);
        return why->status;
    }
    self->owner = owner;
    list_init(&self->eras);
    self->listening.on_news.run = on_news;
    health_subscribe(owner->shared->wellbeing, &self->listening);
    *out = self;
    if (health_stamp(owner->shared->wellbeing) && begin_round(self, why) != PLAIT_OK)
        give_up(self);
    return PLAIT_OK;
}

void course_end(course *self, const fault *why)
{
    self->is_over = true;
    scope_end(self->talks, why);
}

void course_free(course *self)
{
    list_remove(&self->listening.link);
    list_remove(&self->listening.on_news.link);
    scope_close(self->talks, self->owner->is_fleeting);
    list_each (each, &self->eras, era, link)
        era_free(each);
    free(self->marks);
    free(self);
}
