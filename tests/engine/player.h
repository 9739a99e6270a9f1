/* The random trials in a real process, through the public functions, with a thread for each group.
 */
#ifndef PLAIT_TESTS_PLAYER_H
#define PLAIT_TESTS_PLAYER_H

/* A rank_body, whose argument points at the job's seed, a uint64_t. */
int play_trials(int rank, void *argument);

#endif
