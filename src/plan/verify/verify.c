#include "base/limits.h"
#include "plan/verify/proof.h"

plait_status verify_claim(const claim *said, fault *why)
{
    plait_status status = PLAIT_OK;
    graph steps;

    if ((unsigned)said->kind >= COLLECTIVE_COUNT || said->size > RANKS_MAX || said->root < 0 ||
        said->root >= said->size)
        return refute(why, "there is no %s on %d ranks with root %d", collective_name(said->kind),
                      said->size, said->root);
    for (int rank = 0; rank < said->size && status == PLAIT_OK; rank++)
        status = form_check(said, rank, why);
    if (status != PLAIT_OK)
        return status;

    status = graph_build(&steps, said, why);
    if (status == PLAIT_OK)
        status = said->kind == COLLECTIVE_BARRIER ? graph_check_barrier(&steps, why)
                                                  : trace_check(&steps, why);
    graph_free(&steps);
    return status;
}
