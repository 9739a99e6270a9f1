/* What this process uses of the machine. For any thread of a test or a rank. */
#ifndef PLAIT_TESTS_USAGE_H
#define PLAIT_TESTS_USAGE_H

#include <stddef.h>
#include <stdint.h>

int usage_threads(void);
int usage_descriptors(void);
/* Of all threads, in user and system mode. */
int64_t usage_cpu_ns(void);

/* Both count shared memory too. */
size_t usage_resident_bytes(void);
size_t usage_peak_bytes(void);

/* What the machine, and the container if there is one, can still give. */
size_t usage_available_bytes(void);

#endif
