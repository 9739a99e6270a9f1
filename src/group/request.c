#include "group/request.h"

static void make_move(const move *wanted)
{
    if (wanted->bytes)
        memmove(wanted->to, wanted->from, wanted->bytes);
}

static void on_end(task *ended)
{
    struct request *self = OWNER_OF(ended, struct request, base);

    if (!ended->is_message) {
        if (ended->status == PLAIT_OK)
            make_move(&self->after);
        plan_release(self->using);
        bins_give(&self->owner->shared->memory, self->room, self->room_bytes);
    }
    if (self->ended)
        self->ended(self);
}

static plait_status begin(group *owner, struct request *out, fault *why)
{
    const fault *failure = scope_failure(owner->home);

    if (failure) {
        *why = *failure;
        return failure->status;
    }
    out->owner = owner;
    out->ended = NULL;
    out->base.ended = on_end;
    out->base.title = NULL;
    out->base.timeout_ns = owner->timeout_ns;
    out->base.is_latency = owner->traffic == PLAIT_CLASS_LATENCY;
    return PLAIT_OK;
}

/* ---- Collectives ---- */

static plait_status choose_plan(group *owner, const call *given, const checked_call *checked,
                                plan **out, fault *why)
{
    const context *shared = owner->shared;
    /* A partial sum of integers could wrap, and its quotient would be wrong. */
    bool exact_average = given->op == PLAIT_AVG && dtype_is_integer(given->dtype);
    demand need = {
        .kind = given->kind,
        .pairwise = given->blocks == SHAPE_PAIRWISE,
        .ordered = collective_reduces(given->kind) && (shared->reproducible || exact_average),
        .wanted = shared->wanted,
        .root = given->root,
    };
    plan_key key = {.kind = given->kind, .root = given->root, .in_place = checked->in_place};

    need.block_bytes = need.pairwise ? 0 : checked->longest * checked->buffers.element_bytes;
    return plans_get(&owner->cache, owner->members, owner->rank, &need, key, out, why);
}

static plait_status prepare(group *owner, const call *given, checked_call *checked,
                            struct request *out, fault *why)
{
    operation *posted = &out->collective;
    plait_status status = call_check(given, owner->rank, owner->size, out->room, checked, why);

    if (status != PLAIT_OK || (status = choose_plan(owner, given, checked, &out->using, why)))
        return status;

    size_t slice = out->using->slice_bytes >> __builtin_ctzll(checked->buffers.element_bytes);
    size_t rounds = checked->longest <= slice ? 1 : (checked->longest + slice - 1) / slice;
    if (rounds > INT32_MAX) {
        plan_release(out->using);
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%zu elements are too many for one call among %d ranks", checked->longest,
                         owner->size);
    }

    bool pairwise = given->blocks == SHAPE_PAIRWISE;
    posted->signature = (frame){
        .count = pairwise ? 0 : checked->total,
        .digest = out->using->digest ^ (pairwise ? 0 : checked->counts_digest),
        .root = (uint16_t)given->root,
        .kind = (uint8_t)given->kind,
        .shape = (uint8_t)given->blocks,
        .dtype = (uint8_t)given->dtype,
        .op = (uint8_t)given->op,
        .algorithm = (uint8_t)out->using->key.method,
    };
    posted->code = out->using->code;
    posted->buffers = checked->buffers;
    posted->slice = slice;
    posted->rounds = (uint32_t)rounds;
    posted->window = out->using->window;
    return PLAIT_OK;
}

plait_status request_collective(group *owner, const call *given, bool hasty, struct request *out,
                                fault *why)
{
    bins *memory = &owner->shared->memory;
    checked_call checked;
    plait_status status = begin(owner, out, why);

    if (status != PLAIT_OK)
        return status;
    out->room_bytes = call_room_bytes(given, owner->size);
    out->room = out->room_bytes ? bins_take(memory, out->room_bytes) : NULL;
    status = out->room_bytes && !out->room ? fault_no_memory(why)
                                           : prepare(owner, given, &checked, out, why);
    if (status != PLAIT_OK) {
        bins_give(memory, out->room, out->room_bytes);
        fault_write(why, status, "%s%s: %s", collective_name(given->kind),
                    given->blocks == SHAPE_EVEN ? "" : "v", why->text);
        return status;
    }
    make_move(&checked.before);
    out->after = checked.after;
    out->collective.hasty = hasty;
    out->collective.serves = NULL;
    out->base.is_latency |=
        owner->traffic == PLAIT_CLASS_DEFAULT && given->kind == COLLECTIVE_ALLTOALL;
    operation_post(owner->home, &out->collective);
    return PLAIT_OK;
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
    plait_status status = begin(owner, out, why);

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
