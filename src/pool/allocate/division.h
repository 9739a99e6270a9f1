/* One run of the allocator, as its files share it. Pure.
 *
 * roots.c chooses the aggregators that each team may use, and strands.c makes streams of them. The
 * auction gives those their rates. sift.c closes the ones that cannot be granted or are not worth
 * it, and slots.c turns the rest into grants; rounding.c runs those two. docs/pool-sharing.md has
 * the model. */
#ifndef PLAIT_POOL_ALLOCATE_DIVISION_H
#define PLAIT_POOL_ALLOCATE_DIVISION_H

#include "pool/allocate/auction.h"
#include "pool/allocate/chart.h"

enum {
    ROOTS_MAX = 24, /* that a team may choose among, on one network */
};

typedef enum stacking {
    STACKING_NONE,
    STACKING_LOW,  /* leaves at the workers' own switches, or where those have none, at the next */
    STACKING_HIGH, /* leaves one switch nearer to the root */
} stacking;

/* What a sifting does with strands that carry little. */
typedef enum crumb_rule {
    CRUMBS_DROPPED,  /* as not worth their connections */
    CRUMBS_KEPT,     /* if they fill the smallest chunk */
    CRUMBS_ENLARGED, /* to fill it, at the next auction */
    CRUMB_RULE_COUNT,
} crumb_rule;

typedef struct division {
    const allocation_input *given;
    chart map;
    market rates;
    bidder *bidders;
    grant *drafts; /* by stream, with the usual chunk and no slots; host trees have no knots */
    int draft_count;
    crumb_rule crumbs;
    bool is_hopeful; /* a sifting trusts spare memory to make up what whole chunks lose */
    bool is_gradual; /* a sifting may leave a team too many strands, for the next to thin out */
    int *claims;     /* by aggregator: the teams that have it among their roots */

    /* Of the team at hand. */
    int roots[ROOTS_MAX];
    perch *workers;
    bool *is_barred;    /* by aggregator */
    int *places;        /* by aggregator: its knot in the strand that is being made, or 0 */
    double *remoteness; /* by aggregator: from the workers */
    int *apartness;     /* by aggregator: of the nearest, the links to those chosen so far */
} division;

/* Finds each team's streams and its rate alone. It is to be closed either way. */
plait_status division_open(division *self, const allocation_input *given, fault *why);
void division_close(division *self);
/* Holds the auction, for the time that the given pass over the streams may take. */
bool division_solve(division *self, int pass);

/* The functions that return a bool return false when memory has run out. */

/* Sets the workers' perches; false if some worker is not on that network. */
bool roots_seat(division *self, const bid *asked, int network);
/* Bars the aggregators that the seated team cannot use, and returns how many of the others it has
 * put into `roots`. The nearest and the roomiest take turns. */
int roots_choose(division *self, const bid *asked, int most);

/* Both add to the streams of the latest bidder. The second adds none if there is no such strand. */
bool strands_add_trees(division *self, int who);
bool strands_add(division *self, int who, int root, stacking how, int variant);
/* The limits that follow those of the arcs. */
int strands_limit_count(const allocation_input *given);

/* After the first auction. Leaves the rates that are to be granted, and the slots of the strands.
 */
bool rounding_choose(division *self);

/* Closes streams. Sets whether any had a rate that no other could take over. With `is_open_ended`,
 * a team that an aggregator had no booking for may still try its other streams. */
bool sift_streams(division *self, bool is_open_ended, bool *has_lost);

/* Gives every team at least its rate alone. */
bool floors_restore(division *self);

/* The bytes of one lane that the stream's rate keeps in use. */
double slots_need_bytes(const division *self, int index);
/* The rate at which it would fill the smallest chunk. */
double slots_least_bps(const division *self, int index);
/* The rate that a stream can count on when its need is cut into chunks. */
double slots_sure_bps(const division *self, int index);
/* Sets the slots and chunks of the streams in use, and slows those that they do not quite hold. */
bool slots_deal(division *self);

#endif
