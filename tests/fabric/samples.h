/* Fabrics for tests. Each function fails the test if it cannot do its job. */
#ifndef PLAIT_TESTS_FABRIC_SAMPLES_H
#define PLAIT_TESTS_FABRIC_SAMPLES_H

#include <stdlib.h>

#include "fabric/file.h"
#include "support/check.h"

/* A generator or a path, or a file's contents if the text has several lines. */
fabric *sample(const char *text);

/* The caller frees the text. */
char *sample_written(const fabric *graph);

/* Gives the same graph with its hosts, NICs, links and their ends in another order, and frees the
 * original. */
fabric *sample_shuffled(fabric *graph, uint64_t seed);

/* The numbers below the count, by lot. The caller frees them. */
int *sample_order(int count, uint64_t *seed);

#endif
