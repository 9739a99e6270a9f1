/* Stars: the hub exchanges one message with each other member. The direct and one-shot algorithms
 * are a star for each member. */
#include "plan/algorithms/blocks.h"

holding star_reduce(builder *out, team members, int hub, holding mine, stage reached)
{
    if (team_wrap(members, hub) != members.me) {
        build_send(out, team_rank(members, hub), mine);
        return mine;
    }
    if (members.count == 1 && reached == SUM_PARTIAL)
        return mine;
    for (int member = 0; member < members.count; member++) {
        if (member == members.me)
            build_operand(out, mine.at);
        else
            build_operand(out, build_receive_aside(out, team_rank(members, member), mine.part));
    }
    return build_reduce(out, mine.part, build_sum_store(out, mine), reached);
}

void star_broadcast(builder *out, team members, int hub, span part)
{
    if (team_wrap(members, hub) != members.me) {
        build_receive(out, team_rank(members, hub), part, STORE_OUTPUT);
        return;
    }
    for (int ahead = 1; ahead < members.count; ahead++)
        build_send(out, team_rank(members, hub + ahead), build_result(out, part));
}
