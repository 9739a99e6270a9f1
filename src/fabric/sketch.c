/* Names and addresses for generated fabrics. */
#include <stdarg.h>
#include <stdio.h>

#include "fabric/generator.h"

/* Addresses count from 198.18.0.0, the range for benchmarks (RFC 2544). Its last quarter,
 * 198.19.128.0/17, is the lab's management network. */
enum {
    ADDRESS_COUNT = 3 << 15,
    ROOMY_SUBNET = 256,
    ROOMY_NICS_MAX = 253, /* .254 is left for an aggregator */
};

int sketch_count(sketch *self, const int *sizes, int count, int most, const char *things)
{
    int64_t product = 1;

    for (int i = 0; i < count && product <= most; i++)
        product *= sizes[i];
    if (product > most)
        sketch_refuse(self, "a fabric may have at most %d %s", most, things);
    return self->status ? 0 : (int)product;
}

void sketch_hosts(sketch *self, int count, int nics_each)
{
    char name[FABRIC_NIC_NAME_MAX];

    for (int host = 0; !self->status && host < count; host++) {
        snprintf(name, sizeof name, "h%d", self->graph->host_count);
        self->status = fabric_add_host(self->graph, name, self->why);
        for (int nic = 0; !self->status && nic < nics_each; nic++) {
            snprintf(name, sizeof name, "eth%d", nic);
            self->status = fabric_add_nic(self->graph, name, "", self->why);
        }
    }
}

int sketch_switch(sketch *self, const char *format, ...)
{
    char name[FABRIC_NAME_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    if (!self->status)
        self->status = fabric_add_switch(self->graph, name, self->why);
    return self->graph->switch_count - 1;
}

void sketch_link(sketch *self, link_end a, link_end b, double rate_bps)
{
    if (!self->status)
        self->status = fabric_add_link(
            self->graph, (fabric_link){{a, b}, rate_bps, FABRIC_LATENCY_NS}, self->why);
}

static void give_subnet(sketch *self, const fabric_network *network, int start)
{
    char text[FABRIC_ADDRESS_MAX];

    for (int i = 0; !self->status && i < network->nic_count; i++) {
        int at = start + 1 + i;

        snprintf(text, sizeof text, "198.%d.%d.%d", 18 + (at >> 16), at >> 8 & 255, at & 255);
        self->status = fabric_set_address(self->graph, network->nics[i], text, self->why);
    }
}

/* A subnet's first and last addresses are no NIC's. */
static int tight_subnet(const fabric_network *network)
{
    int size = 4;

    while (size < network->nic_count + 2)
        size *= 2;
    return size;
}

void sketch_finish(sketch *self)
{
    const fabric *graph = self->graph;
    int needed = 0, next = 0;

    if (!self->status)
        self->status = fabric_finish(self->graph, self->why);
    if (self->status)
        return;

    bool roomy = graph->network_count < ADDRESS_COUNT / ROOMY_SUBNET;
    for (int i = 0; i < graph->network_count; i++) {
        roomy = roomy && graph->networks[i].nic_count <= ROOMY_NICS_MAX;
        needed += tight_subnet(&graph->networks[i]);
    }
    for (int i = 0; roomy && i < graph->network_count; i++)
        give_subnet(self, &graph->networks[i], (i + 1) * ROOMY_SUBNET);
    if (roomy || needed > ADDRESS_COUNT)
        return;

    /* The largest go first, which aligns each and leaves no gaps. */
    for (int size = 1 << 16; next < needed; size /= 2) {
        for (int i = 0; i < graph->network_count; i++) {
            if (tight_subnet(&graph->networks[i]) == size) {
                give_subnet(self, &graph->networks[i], next);
                next += size;
            }
        }
    }
}
