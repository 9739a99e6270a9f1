/* Taking in the ranks that wait to join.
 *
 * The ranks decide by elastic collectives, which end alike on all that survive. So all add the same
 * cards in the same order, or none does. */
#include <stdlib.h>

#include "api/session.h"
#include "io/growth.h"

enum {
    /* It bounds the cards that one call hands to every rank, at 96 KiB. */
    GROWTH_MAX = 64
};

typedef struct intake {
    uint8_t own[GROWTH_MAX * NEWCOMER_BYTES], cards[GROWTH_MAX * NEWCOMER_BYTES];
    int count;
    size_t offers[]; /* by rank: its newcomers, and then the bytes of those that are taken */
} intake;

static plait_status check_group(plait_comm *comm)
{
    session *owner = comm->owner;

    if (session_is_inherited(owner))
        return refuse_child("grow");
    if (progress_is_own_thread(owner->driver))
        return refuse("grow: a callback must not grow");
    if (!owner->options.elastic)
        return refuse("grow: only an elastic job grows; set PLAIT_ELASTIC=1 on all ranks");
    if (!comm->inner.is_job)
        return refuse("grow: this is a subgroup; pass the job's group");
    comm_lock(comm);

    bool is_newest = owner->newest_id == comm->inner.id;

    comm_unlock(comm);
    return is_newest ? PLAIT_OK
                     : refuse("grow: this group has been shrunk or grown; pass the newest");
}

/* A group at most doubles. Its ranks then keep a quorum even if no newcomer can be reached. */
static int count_places(const plait_comm *comm)
{
    const job *members = comm->owner->members;

    return MIN(MIN(GROWTH_MAX, comm->inner.size), job_capacity(members) - job_size(members));
}

static plait_status share_cards(plait_comm *comm, intake *self)
{
    _Static_assert(sizeof(size_t) == sizeof(int64_t), "offers travel as int64");

    size_t places = (size_t)count_places(comm), left = places;
    size_t offer = (size_t)job_list_waiting(comm->owner->members, self->own, (int)places);
    plait_status status = plait_allgather(comm, &offer, self->offers, 1, PLAIT_INT64, NULL);

    if (status != PLAIT_OK)
        return status;
    for (int rank = 0; rank < comm->inner.size; rank++) {
        size_t taken = MIN(self->offers[rank], left);

        self->offers[rank] = taken * NEWCOMER_BYTES;
        left -= taken;
    }
    self->count = (int)(places - left);
    return plait_allgatherv(comm, self->own, self->cards, self->offers, NULL, PLAIT_UINT8, NULL);
}

/* It takes the memory for the group. */
static plait_status admit(plait_comm *comm, const intake *taken, plait_comm *made, plait_comm **out)
{
    session *owner = comm->owner;
    int first_rank = job_size(owner->members);
    uint64_t id = 0;
    fault why;

    comm_lock(comm);

    plait_status status = session_check_present(owner, &why);

    if (status == PLAIT_OK)
        status = job_grow(owner->members, comm->inner.members, comm->inner.size, taken->cards,
                          taken->count, &why);
    if (status == PLAIT_OK) {
        session_note_ranks(owner);
        network_note_growth(owner->net);
        status = group_open_grown(&comm->inner, first_rank, taken->count, &made->inner, &why);
    }
    if (status == PLAIT_OK)
        id = owner->newest_id = made->inner.id;
    else
        last_error = why;
    status = comm_adopt(owner, made, ORIGIN_GROW, status, out);
    comm_unlock(comm);
    job_welcome(owner->members, first_rank, id, status == PLAIT_OK ? NULL : &why);
    return status;
}

static plait_status take_newcomers(plait_comm *comm, plait_comm **out)
{
    intake *taken = malloc(sizeof *taken + (size_t)comm->inner.size * sizeof *taken->offers);
    plait_comm *made = calloc(1, sizeof *made);
    plait_status status = PLAIT_OK;

    if (taken && made) {
        status = share_cards(comm, taken);
    } else {
        /* The others would wait for this rank's part. */
        plait_abort(comm);
        status = fault_no_memory(&last_error);
    }
    if (status == PLAIT_OK && taken->count)
        status = admit(comm, taken, made, out);
    else
        free(made);
    free(taken);
    return status;
}

plait_status plait_grow(plait_comm *comm, plait_comm **grown)
{
    if (!comm || !grown)
        return refuse("grow: %s is NULL", comm ? "grown" : "comm");
    if (check_group(comm) != PLAIT_OK)
        return PLAIT_ERROR_ARGUMENT;
    job_claim_porch(comm->owner->members, comm->inner.id);

    int32_t waiting = job_count_waiting(comm->owner->members);
    plait_comm *made = NULL;
    plait_status status =
        plait_allreduce(comm, &waiting, &waiting, 1, PLAIT_INT32, PLAIT_MAX, NULL);

    if (status == PLAIT_OK && waiting)
        status = take_newcomers(comm, &made);
    if (status != PLAIT_OK)
        return fault_set(&last_error, status, "grow: %s", last_error.text);
    /* The newcomers make this one in plait_init, and it links them to the rest. It decides nothing:
     * if it fails, so does the group's next call, and the survivors shrink the group. */
    if (made)
        (void)plait_barrier(made, NULL);
    *grown = made;
    return PLAIT_OK;
}

int plait_joined_late(const plait_comm *comm)
{
    return comm && comm->owner->joined_late;
}
