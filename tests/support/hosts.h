/* Hosts in network namespaces, joined by a bridge, with no route out.
 *
 * Host i is called "host<i>", and its eth0 has 198.18.0.<i+1>/24. Every host knows every name.
 * Everything goes away with hosts_free, or with the process. For the test's main thread. */
#ifndef PLAIT_TESTS_HOSTS_H
#define PLAIT_TESTS_HOSTS_H

#include <stdbool.h>

#include "base/fault.h"

enum {
    HOSTS_MAX = 16
};

typedef struct hosts hosts;

/* Moves this process into user, network and mount namespaces of its own, with loopback alone and
 * no DNS. Call it first in main, before any thread is made. Where the system refuses, it changes
 * nothing, and hosts_create gives NULL. */
void hosts_isolate(void);

/* Prints the reason and gives NULL without namespaces, so that the test can skip(). Any other
 * failure ends the test program. */
hosts *hosts_create(int count);
void hosts_free(hosts *self);
int hosts_count(const hosts *self);

/* Runs a shell command (ip, nft, tc) in a host's network, and says whether it succeeded. */
bool hosts_shell(const hosts *self, int host, const char *format, ...) PRINTF_LIKE(3);

/* Joins two NICs by a cable, and brings them up. The bridge's network counts as one more host, also
 * for hosts_shell. */
void hosts_cable(const hosts *self, int host, const char *nic, int other, const char *other_nic);

/* Replaces a host's /etc/hosts. The text must outlive the hosts. */
void hosts_set_names(hosts *self, int host, const char *text);

/* Moves a forked process onto a host for good. ranks_run calls it. */
void hosts_enter(const hosts *self, int host);

#endif
