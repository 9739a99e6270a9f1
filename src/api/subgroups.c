/* Groups of some of another group's ranks. */
#include <stdlib.h>

#include "api/session.h"

/* By the colors and keys in the pairs, or if those are NULL, of the listed ranks. */
static plait_status open_subgroup(plait_comm *comm, const int32_t *pairs, const int *ranks,
                                  int count, plait_comm **out)
{
    plait_comm *made = calloc(1, sizeof *made);
    fault why;

    comm_lock(comm);

    plait_status status = made ? session_check_present(comm->owner, &why) : fault_no_memory(&why);
    if (status == PLAIT_OK)
        status = pairs ? group_open_split(&comm->inner, pairs, &made->inner, &why)
                       : group_open_listed(&comm->inner, ranks, count, &made->inner, &why);
    if (status != PLAIT_OK)
        fault_write(&last_error, status, "%s: %s", pairs ? "split" : "subgroup", why.text);
    status = comm_adopt(comm->owner, made, ORIGIN_SUBGROUP, status, out);
    comm_unlock(comm);
    return status;
}

plait_status plait_subgroup(plait_comm *comm, const int *ranks, int count, plait_comm **subgroup)
{
    if (!comm || !subgroup)
        return refuse("subgroup: %s is NULL", comm ? "subgroup" : "comm");
    if (session_is_inherited(comm->owner))
        return refuse_child("subgroup");
    return open_subgroup(comm, NULL, ranks, count, subgroup);
}

plait_status plait_split(plait_comm *comm, int color, int key, plait_comm **subgroup)
{
    if (!comm || !subgroup)
        return refuse("split: %s is NULL", comm ? "subgroup" : "comm");
    if (color < 0 && color != PLAIT_NO_COLOR)
        return refuse("split: the color is %d, but colors are 0 or more, or PLAIT_NO_COLOR", color);

    int32_t own[2] = {color, key}, *pairs = malloc((size_t)comm->inner.size * sizeof own);
    plait_status status = pairs ? plait_allgather(comm, own, pairs, 2, PLAIT_INT32, NULL)
                                : fault_no_memory(&last_error);
    if (status == PLAIT_OK && color == PLAIT_NO_COLOR)
        *subgroup = NULL;
    else if (status == PLAIT_OK)
        status = open_subgroup(comm, pairs, NULL, 0, subgroup);
    free(pairs);
    return status;
}
