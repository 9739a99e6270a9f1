/* Rank 0's questions to its crew. They block, on the thread that joins. */
#ifndef PLAIT_IO_DISCOVER_INQUIRY_H
#define PLAIT_IO_DISCOVER_INQUIRY_H

#include "io/discover/crew.h"
#include "io/discover/survey.h"

enum {
    RETRIAL_SENDERS = 4 /* the most that send to a NIC in inquire_rate_again */
};

/* Starts the survey, given as zeros, and infers its networks. It fails, naming them, if some sites
 * cannot be reached at all. */
plait_status inquire_wiring(crew *team, survey *site, fault *why);
/* Measures until all rates are known or the time is up. */
plait_status inquire_rates(crew *team, survey *site, int64_t until_ns, fault *why);
/* Fails if NICs that the chart links do not answer each other. */
plait_status inquire_chart(crew *team, const chart *given, fault *why);

/* ---- For a diagnosis, which goes on where a job would stop, and can take more time ---- */

/* As inquire_wiring, but it only leaves the sites on their islands. */
plait_status inquire_islands(crew *team, survey *site, fault *why);
/* As inquire_chart, but it only leaves the answers in the survey, given as zeros. */
plait_status inquire_links(crew *team, const chart *given, survey *site, fault *why);
/* After either: probes more pairs of a large subnet, and infers the networks again. */
plait_status inquire_further(crew *team, survey *site, fault *why);
/* One more trial of a NIC that is in a network, while all others rest. The better rate stands. */
plait_status inquire_rate_again(crew *team, survey *site, int nic, fault *why);

#endif
