/* Rank 0's questions to its crew. They block, on the thread that joins. */
#ifndef PLAIT_IO_DISCOVER_INQUIRY_H
#define PLAIT_IO_DISCOVER_INQUIRY_H

#include "io/discover/crew.h"
#include "io/discover/survey.h"

/* Starts the survey, given as zeros, and infers its networks. It fails, naming them, if some sites
 * cannot be reached at all. */
plait_status inquire_wiring(crew *team, survey *site, fault *why);
/* Measures until all rates are known or the time is up. */
plait_status inquire_rates(crew *team, survey *site, int64_t until_ns, fault *why);
/* Fails if NICs that the chart links do not answer each other. */
plait_status inquire_chart(crew *team, const chart *given, fault *why);

#endif
