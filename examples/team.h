/* The ranks that train together. Under PLAIT_ELASTIC=1 they go on when some die, and let new ones
 * in. This file knows nothing of training: it hands the state to newcomers as bytes. */
#ifndef EXAMPLES_TEAM_H
#define EXAMPLES_TEAM_H

#include <stdbool.h>

#include <plait/plait.h>

/* A part of the state, which is alike on all ranks between steps. */
typedef struct piece {
    void *data;
    size_t bytes;
} piece;

typedef struct team {
    plait_comm *comm; /* it changes, like the next two, in team_admit and team_recover */
    int rank, ranks;
    bool elastic, has_state;
    const piece *state;
    int piece_count;
} team;

/* Starts a job, or joins a running one and overwrites the state with that job's. */
void team_start(const piece *state, int piece_count, team *self);

/* Lets in the ranks that wait to join, and gives them the state. All call it between two steps. */
plait_status team_admit(team *self);

/* Unless the status is PLAIT_OK, goes on with the ranks that are left, or exits if it cannot. */
void team_recover(team *self, plait_status status);

#endif
