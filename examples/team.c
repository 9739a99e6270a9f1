/* In elastic mode a call ends alike on all ranks that survive. So they all take the same branches
 * here, and those that have a state all have the same one. */
#include "team.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static void check(plait_status status)
{
    if (status != PLAIT_OK)
        errx(1, "%s", plait_last_error());
}

static bool is_on(const char *value)
{
    return value && (!strcasecmp(value, "1") || !strcasecmp(value, "on") ||
                     !strcasecmp(value, "yes") || !strcasecmp(value, "true"));
}

static void take_group(team *self, plait_comm *comm)
{
    self->comm = comm;
    self->rank = plait_rank(comm);
    self->ranks = plait_size(comm);
}

/* Ranks are numbered afresh in each group, so people are told their numbers in the job. */
static void change_group(team *self, plait_comm *comm)
{
    plait_finalize(self->comm); /* it may only repeat why the old group has failed */
    take_group(self, comm);
    if (self->rank > 0)
        return;
    printf("going on with ranks");
    for (int rank = 0; rank < self->ranks; rank++)
        printf(" %d", plait_job_rank(comm, rank));
    printf("\n");
}

/* Newcomers go last, and shrinking keeps the order. So if any rank has the state, rank 0 has. A
 * broadcast that fails leaves its buffer as it was, so no rank loses the state here. */
static plait_status share_state(team *self)
{
    int32_t holders = self->has_state;
    plait_status status =
        plait_allreduce(self->comm, &holders, &holders, 1, PLAIT_INT32, PLAIT_SUM, NULL);

    if (status != PLAIT_OK || holders == self->ranks)
        return status;
    if (holders == 0)
        errx(1, "all ranks that had the state of the training have died");
    for (int i = 0; i < self->piece_count && status == PLAIT_OK; i++) {
        piece part = self->state[i];

        status =
            plait_broadcast(self->comm, part.data, part.data, part.bytes, PLAIT_UINT8, 0, NULL);
    }
    self->has_state |= status == PLAIT_OK;
    return status;
}

void team_start(const piece *state, int piece_count, team *self)
{
    plait_comm *comm = NULL;

    check(plait_init(NULL, &comm));
    *self = (team){.elastic = is_on(getenv("PLAIT_ELASTIC")),
                   .has_state = !plait_joined_late(comm),
                   .state = state,
                   .piece_count = piece_count};
    take_group(self, comm);
    if (self->has_state)
        return;
    printf("joined as rank %d\n", plait_job_rank(comm, self->rank));
    team_recover(self, share_state(self));
}

plait_status team_admit(team *self)
{
    plait_comm *grown = NULL;
    plait_status status = self->elastic ? plait_grow(self->comm, &grown) : PLAIT_OK;

    if (status != PLAIT_OK || !grown)
        return status;
    change_group(self, grown);
    return share_state(self);
}

/* The death may have cut a hand-over short, and another may follow it. */
void team_recover(team *self, plait_status status)
{
    while (self->elastic && (status == PLAIT_ERROR_PEER || status == PLAIT_ERROR_TIMEOUT)) {
        char cause[512];
        plait_comm *survivors = NULL;

        snprintf(cause, sizeof cause, "%s", plait_last_error());
        check(plait_shrink(self->comm, &survivors));
        if (plait_rank(survivors) == 0)
            warnx("%s", cause);
        change_group(self, survivors);
        status = share_state(self);
    }
    check(status);
}
