/* Counts what a lab's links have carried, and reports it. The caller owns the struct. */
#ifndef PLAIT_CLI_LAB_TRAFFIC_H
#define PLAIT_CLI_LAB_TRAFFIC_H

#include "cli/lab/lab.h"

/* By arc: what its port has sent, with Ethernet headers, and the packets that found it full. */
typedef struct traffic {
    uint64_t bytes[2 * LAYOUT_LINKS_MAX], drops[2 * LAYOUT_LINKS_MAX];
} traffic;

plait_status traffic_count(const lab *in, traffic *out, fault *why);

/* The caller checks the stream for errors. */
void traffic_print_table(const traffic *self, const layout *plan, FILE *to);
void traffic_print_json(const traffic *self, const layout *plan, FILE *to);

#endif
