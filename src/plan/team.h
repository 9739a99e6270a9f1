/* A team: ranks in a row, as one of them sees it. Its members count from 0. A team is a value that
 * borrows its list of ranks, so making one costs nothing. */
#ifndef PLAIT_PLAN_TEAM_H
#define PLAIT_PLAN_TEAM_H

#include "plan/span.h"

typedef struct team {
    const int *ranks;
    int count;
    int me;    /* the member whose schedule is being built */
    int first; /* member 0 is ranks[first], and the row wraps round */
} team;

/* Any number names a member: -1 is the last one. */
static inline int team_wrap(team self, int member)
{
    return (member % self.count + self.count) % self.count;
}

static inline int team_rank(team self, int member)
{
    return self.ranks[team_wrap(self, self.first + member)];
}

/* The same circle, counted from another member. */
static inline team team_led_by(team self, int member)
{
    return (team){self.ranks, self.count, team_wrap(self, self.me - member),
                  team_wrap(self, self.first + member)};
}

/* In place of a span, for all-gather and reduce-scatter: each member owns its rank's block. */
#define SPAN_EACH_BLOCK span_of_block(UINT32_MAX)

/* What a member owns when the team divides a span. */
static inline span team_share(team self, span whole, int member)
{
    if (whole.block == SPAN_EACH_BLOCK.block)
        return (span){(uint32_t)team_rank(self, member), whole.begin, whole.end};
    return span_share(whole, team_wrap(self, member), self.count);
}

/* How often 1 must be doubled to reach the count. */
static inline int doublings_to(int count)
{
    int doublings = 0;

    while (1 << doublings < count)
        doublings++;
    return doublings;
}

#endif
