/* Hosts that are wired as a fabric, do not forward, and have a fabric file that says so.
 *
 * A layout has a word for each network, and in it a digit for each NIC, which names its host. A
 * network of two NICs is a cable. A host's NICs are nic0, nic1, ..., and its eth0 serves only the
 * rendezvous. Network i is 198.18.<i+1>.0/24, or 2001:db8:<i+1>::/64 if its word starts with ":".
 */
#ifndef PLAIT_TESTS_WIRING_H
#define PLAIT_TESTS_WIRING_H

#include "jobs/jobs.h"

#define FOUR_SUBNETS "012 012 012 012"
#define LINE_OF_3 "01 12"
#define LINE_OF_5 "01 12 23 34"
#define RING_OF_5 "01 12 23 34 40"
#define BCUBE "012 345 678 036 147 258"

enum {
    DESCRIPTORS_SEARCHED = 256
};

typedef struct wiring {
    hosts *machines;
    char setting[64]; /* PLAIT_FABRIC=... */
} wiring;

/* For the test's main thread. Without namespaces, it skips the test. */
void wiring_create(const char *layout, wiring *out);
void wiring_free(wiring *self);
/* Writes a file under /proc/sys/net on every host. */
void wiring_tune(const wiring *self, const char *name, const char *value);

/* Asserts that the ranks end as planned. By default there is one on each host. No time limit of
 * plait's ends a wait, so what a test expects has to come about without one. */
void wiring_run(const wiring *self, ranks_plan plan, rank_body body, const void *argument);
/* All three steps. */
void run_on(const char *layout, ranks_plan plan, rank_body body, const void *argument);

/* ---- In a rank ---- */

typedef struct traffic {
    uint64_t received_bytes, sent_bytes;
} traffic;

traffic traffic_of(const char *format, ...) PRINTF_LIKE(1);

/* Waits until a NIC has received so much in all. */
void await_traffic(const char *nic, uint64_t received_bytes);

/* Counts the connections to other hosts in a subnet, or on all with -1, and may reset them. */
int connections(plait_comm *world, int subnet, bool reset);

uint64_t statistic(plait_comm *world, const char *name);

/* A collective: whether that is true on all ranks. */
bool all_agree(plait_comm *comm, bool own);
/* Until all threads of a process that has been sent SIGSTOP have stopped. */
void await_stop(int process);

/* Runs a shell command on this host. */
void shell(const char *format, ...) PRINTF_LIKE(1);

/* Before joining: diverts plait's warnings. The second ends that, and gives them. */
void keep_warnings(void);
const char *warnings(void);

/* Gives a subgroup of two ranks to those, and NULL to the others. */
plait_comm *pair_of(plait_comm *world, int first, int second);

#endif
