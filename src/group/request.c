#include "group/request.h"

#include "group/agent.h"
#include "group/course.h"
#include "group/ledger.h"

static void make_move(const move *wanted)
{
    if (wanted->bytes)
        memmove(wanted->to, wanted->from, wanted->bytes);
}

static void end_mandate(struct request *self)
{
    if (!self->mandate)
        return;
    self->owner->shared->deputy->release(self->mandate);
    self->owner->mandate_count--;
    self->mandate = NULL;
}

static void let_go(struct request *self)
{
    end_mandate(self);
    if (self->using)
        plan_release(self->using);
    bins_give(&self->owner->shared->memory, self->room, self->room_bytes);
}

void request_finish(struct request *self, const fault *cause)
{
    if (!self->base.is_message) {
        if (!cause)
            make_move(&self->after);
        let_go(self);
    }
    self->cause = cause;
    self->status = cause ? cause->status : PLAIT_OK;
    self->done = true;
    if (self->ended)
        self->ended(self);
}

void request_conclude(struct request *self, const fault *cause)
{
    self->has_result = !cause;
    if (self->owner->commits && !self->base.is_message && !self->is_own) {
        end_mandate(self);
        ledger_review(self->owner->commits);
    } else {
        request_finish(self, cause);
    }
}

static void on_end(task *ended)
{
    struct request *self = OWNER_OF(ended, struct request, base);

    if (self->mandate)
        self->owner->shared->deputy->review(self->mandate);
    else
        request_conclude(self, ended->status == PLAIT_OK ? NULL : scope_failure(ended->home));
}

static plait_status begin(group *owner, const scope *home, struct request *out, fault *why)
{
    const fault *failure = scope_failure(home);

    if (failure) {
        *why = *failure;
        return failure->status;
    }
    out->owner = owner;
    out->ended = NULL;
    out->mandate = NULL;
    out->has_result = out->done = false;
    out->is_own = home != owner->home;
    out->base.ended = on_end;
    out->base.title = NULL;
    out->base.timeout_ns = owner->timeout_ns;
    out->base.is_latency = owner->traffic == PLAIT_CLASS_LATENCY;
    return PLAIT_OK;
}

/* ---- Collectives ---- */

static plait_status choose_plan(struct request *self, uint32_t sequence, fault *why)
{
    group *owner = self->owner;
    operation *posted = &self->collective;
    plans *cache = &owner->cache;
    plan *chosen = NULL;
    plait_status status = owner->changes && !self->is_own
                              ? course_plans(owner->changes, sequence, &cache, why)
                              : PLAIT_OK;

    if (status != PLAIT_OK || (status = plans_get(cache, owner->members, owner->rank, &self->need,
                                                  self->key, &chosen, why)))
        return status;

    size_t slice = chosen->slice_bytes >> __builtin_ctzll(posted->buffers.element_bytes);
    size_t rounds = self->longest <= slice ? 1 : (self->longest + slice - 1) / slice;
    if (rounds > INT32_MAX) {
        plan_release(chosen);
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%zu elements are too many for one call among %d ranks", self->longest,
                         owner->size);
    }
    if (self->using)
        plan_release(self->using);
    self->using = chosen;
    if (owner->shared->predicts)
        self->planned_ns = plans_predict_ns(cache, self->need.kind);
    posted->signature.digest = chosen->digest ^ self->counts_digest;
    posted->signature.algorithm = (uint8_t)chosen->key.method;
    posted->code = chosen->code;
    posted->slice = slice;
    posted->rounds = (uint32_t)rounds;
    posted->window = chosen->window;
    return PLAIT_OK;
}

plait_status request_plan_again(struct request *self, fault *why)
{
    return choose_plan(self, self->collective.signature.sequence, why);
}

static void describe(const call *given, const checked_call *checked, struct request *out)
{
    const context *shared = out->owner->shared;
    bool pairwise = given->blocks == SHAPE_PAIRWISE;
    /* A partial sum of integers could wrap, and its quotient would be wrong. */
    bool exact_average = given->op == PLAIT_AVG && dtype_is_integer(given->dtype);

    out->need = (demand){
        .kind = given->kind,
        .block_bytes = pairwise ? 0 : checked->longest * checked->buffers.element_bytes,
        .pairwise = pairwise,
        .ordered = collective_reduces(given->kind) && !out->is_own &&
                   (shared->reproducible || exact_average),
        .wanted = out->is_own ? ALGORITHM_ANY : shared->wanted,
        .root = given->root,
    };
    out->key = (plan_key){.kind = given->kind, .root = given->root, .in_place = checked->in_place};
    out->longest = checked->longest;
    out->counts_digest = pairwise ? 0 : checked->counts_digest;
    out->after = checked->after;
    out->collective.signature = (frame){
        .count = pairwise ? 0 : checked->total,
        .root = (uint16_t)given->root,
        .kind = (uint8_t)given->kind,
        .shape = (uint8_t)given->blocks,
        .dtype = (uint8_t)given->dtype,
        .op = (uint8_t)given->op,
    };
    out->collective.buffers = checked->buffers;
    out->collective.hasty = false;
    out->collective.serves = NULL;
    out->collective.divisor =
        out->owner->divisor ? out->owner->divisor : (uint32_t)out->owner->size;
}

static plait_status consult_agent(const call *given, struct request *self, fault *why)
{
    group *owner = self->owner;
    agent *deputy = owner->shared->deputy;

    if (!deputy || given->kind != COLLECTIVE_ALLREDUCE || self->is_own || owner->is_inner ||
        owner->is_fleeting)
        return PLAIT_OK;

    plait_status status = deputy->take(deputy, self, given, why);
    if (self->mandate) {
        owner->mandate_count++;
        self->need.block_bytes = self->longest = self->collective.buffers.count = 0;
    }
    return status;
}

static plait_status prepare(const scope *home, const call *given, struct request *out, fault *why)
{
    group *owner = out->owner;
    checked_call checked;

    out->using = NULL;
    out->room_bytes = call_room_bytes(given, owner->size);
    out->room = out->room_bytes ? bins_take(&owner->shared->memory, out->room_bytes) : NULL;

    plait_status status =
        out->room_bytes && !out->room
            ? fault_no_memory(why)
            : call_check(given, owner->rank, owner->size, out->room, &checked, why);
    if (status == PLAIT_OK) {
        describe(given, &checked, out);
        status = consult_agent(given, out, why);
    }
    if (status == PLAIT_OK)
        status = choose_plan(out, scope_sequence(home), why);
    if (status == PLAIT_OK && owner->commits && !out->is_own)
        status = ledger_enter(owner->commits, out, given, &checked, why);
    if (status == PLAIT_OK) {
        make_move(&checked.before);
        return PLAIT_OK;
    }
    let_go(out);
    return fault_set(why, status, "%s%s: %s", collective_name(given->kind),
                     shape_suffix(given->blocks), why->text);
}

plait_status request_collective(group *owner, const call *given, bool hasty, struct request *out,
                                fault *why)
{
    plait_status status = begin(owner, owner->home, out, why);

    if (status == PLAIT_OK)
        status = prepare(owner->home, given, out, why);
    if (status == PLAIT_ERROR_MEMORY && owner->commits)
        scope_starve(owner->home);
    if (status != PLAIT_OK)
        return status;
    out->collective.hasty = hasty;
    out->base.is_latency |=
        owner->traffic == PLAIT_CLASS_DEFAULT && given->kind == COLLECTIVE_ALLTOALL;
    operation_post(owner->home, &out->collective);
    if (owner->changes)
        course_check(owner->changes);
    return PLAIT_OK;
}

plait_status request_own(group *owner, const scope *home, const call *given, struct request *out,
                         fault *why)
{
    plait_status status = begin(owner, home, out, why);

    return status != PLAIT_OK ? status : prepare(home, given, out, why);
}

/* ---- Messages ---- */

static plait_status check_post(const group *owner, const post *given, fault *why)
{
    const char *name = given->sending ? "send" : "recv";
    int least = given->sending ? 0 : -1;

    if (!dtype_size(given->dtype))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s: %d is not a plait_dtype", name,
                         (int)given->dtype);
    if (given->rank < least || given->rank >= owner->size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s: the rank is %d, but the group has ranks 0 to %d", name, given->rank,
                         owner->size - 1);
    if (given->tag < least)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s: the tag is %d, but tags are 0 or more",
                         name, given->tag);
    if (given->count > BUFFER_BYTES_MAX / dtype_size(given->dtype))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s: a count of %zu elements reaches past 64 TiB; is it negative?", name,
                         given->count);
    if (given->count && !given->buffer)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s: the buffer is NULL", name);
    return PLAIT_OK;
}

plait_status request_message(group *owner, const post *given, struct request *out, fault *why)
{
    const context *shared = owner->shared;
    message *posted = &out->letter;
    plait_status status = begin(owner, owner->home, out, why);

    if (status != PLAIT_OK || (status = check_post(owner, given, why)) != PLAIT_OK)
        return status;

    bool near =
        given->sending && shared->hosts[owner->members[given->rank]] == shared->hosts[shared->rank];
    posted->sending = given->sending;
    posted->rank = given->rank;
    posted->tag = given->tag;
    posted->buffer = (char *)given->buffer;
    posted->count = given->count;
    posted->dtype = given->dtype;
    posted->piece_bytes =
        (near ? shared->grain.within_host : shared->grain.across_hosts).chunk_bytes;
    posted->envelope = given->envelope;
    message_post(owner->home, posted);
    return PLAIT_OK;
}
