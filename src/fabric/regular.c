/* The generators of regular fabrics. In a grid, level 0 is the fastest digit of a host's number. */
#include "fabric/generator.h"

static int count_hosts(sketch *out, const int *sizes, int count)
{
    return sketch_count(out, sizes, count, FABRIC_HOSTS_MAX, "hosts");
}

void generate_rails(sketch *out, const recipe *given)
{
    int hosts = count_hosts(out, given->sizes, 1), rails = given->rate_count;

    sketch_hosts(out, hosts, rails);
    for (int rail = 0; rail < rails; rail++) {
        int hub = sketch_switch(out, "rail%d", rail);

        for (int host = 0; host < hosts; host++)
            sketch_link(out, nic_end(host * rails + rail), hub_end(hub), given->rates_bps[rail]);
    }
}

/* Guo et al., SIGCOMM 2009. */
void generate_bcube(sketch *out, const recipe *given)
{
    int levels = given->size_count, hosts = count_hosts(out, given->sizes, levels);

    sketch_hosts(out, hosts, levels);
    for (int level = 0, stride = 1; !out->status && level < levels; level++) {
        int size = given->sizes[level];

        for (int line = 0; line < hosts / size; line++) {
            int hub = sketch_switch(out, "sw%d_%d", level, line);
            int first = line / stride * stride * size + line % stride;

            for (int digit = 0; digit < size; digit++)
                sketch_link(out, nic_end((first + digit * stride) * levels + level), hub_end(hub),
                            given->rates_bps[level]);
        }
        stride *= size;
    }
}

/* For each dimension, a host has a NIC to the next host and then one to the host before. */
void generate_torus(sketch *out, const recipe *given)
{
    int hosts = count_hosts(out, given->sizes, given->size_count), nics = 0;

    for (int level = 0; level < given->size_count; level++)
        nics += given->sizes[level] > 2 ? 2 : 1;
    sketch_hosts(out, hosts, nics);
    for (int level = 0, stride = 1, nic = 0; !out->status && level < given->size_count; level++) {
        int size = given->sizes[level], back = nic + (size > 2);

        for (int host = 0; host < hosts; host++) {
            int digit = host / stride % size, next = host + ((digit + 1) % size - digit) * stride;

            if (size > 2 || digit == 0)
                sketch_link(out, nic_end(host * nics + nic), nic_end(next * nics + back),
                            given->rates_bps[level]);
        }
        stride *= size;
        nic = back + 1;
    }
}

/* Hosts of one NIC, in equal runs on the first switches. */
static void hang_hosts(sketch *out, int hosts, int each, double rate_bps)
{
    sketch_hosts(out, hosts, 1);
    for (int host = 0; host < hosts; host++)
        sketch_link(out, nic_end(host), hub_end(host / each), rate_bps);
}

void generate_leafspine(sketch *out, const recipe *given)
{
    int leaves = given->sizes[0], spines = given->sizes[1], each = given->sizes[2];
    int hosts = count_hosts(out, (int[]){leaves, each}, 2);
    int uplinks = sketch_count(out, given->sizes, 2, FABRIC_LINKS_MAX, "links");

    if (out->status)
        return;
    for (int leaf = 0; leaf < leaves; leaf++)
        sketch_switch(out, "leaf%d", leaf);
    for (int spine = 0; spine < spines; spine++)
        sketch_switch(out, "spine%d", spine);
    hang_hosts(out, hosts, each, given->rates_bps[0]);
    for (int i = 0; i < uplinks; i++)
        sketch_link(out, hub_end(i / spines), hub_end(leaves + i % spines), given->rates_bps[1]);
}

/* Al-Fares, Loukissas and Vahdat, SIGCOMM 2008: K pods of K/2 edge and K/2 aggregation switches. */
void generate_fattree(sketch *out, const recipe *given)
{
    int pods = given->sizes[0], half = pods / 2;
    int hosts = count_hosts(out, (int[]){pods, half, half}, 3);
    double rate_bps = given->rates_bps[0];

    if (pods % 2)
        sketch_refuse(out, "K is the number of a switch's ports, and must be even");
    if (out->status)
        return;

    int edges = pods * half;
    for (int i = 0; i < edges; i++)
        sketch_switch(out, "edge%d", i);
    for (int i = 0; i < edges; i++)
        sketch_switch(out, "agg%d", i);
    for (int i = 0; i < half * half; i++)
        sketch_switch(out, "core%d", i);
    hang_hosts(out, hosts, half, rate_bps);
    for (int i = 0; i < edges; i++) {
        for (int port = 0; port < half; port++) {
            sketch_link(out, hub_end(i), hub_end(edges + i / half * half + port), rate_bps);
            sketch_link(out, hub_end(edges + i), hub_end(2 * edges + i % half * half + port),
                        rate_bps);
        }
    }
}

/* Kim, Dally, Scott and Abts, ISCA 2008. One link joins any two switches of a group, and one any
 * two groups; a group's switches take turns at holding those. */
void generate_dragonfly(sketch *out, const recipe *given)
{
    int groups = given->sizes[0], each = given->sizes[1];
    int hosts = count_hosts(out, given->sizes, 3);

    if (out->status)
        return;
    for (int hub = 0; hub < groups * each; hub++)
        sketch_switch(out, "sw%d_%d", hub / each, hub % each);
    hang_hosts(out, hosts, given->sizes[2], given->rates_bps[0]);
    for (int hub = 0; !out->status && hub < groups * each; hub++)
        for (int other = hub + 1; other % each; other++)
            sketch_link(out, hub_end(hub), hub_end(other), given->rates_bps[1]);
    for (int a = 0; !out->status && a < groups; a++)
        for (int b = a + 1; b < groups; b++)
            sketch_link(out, hub_end(a * each + (b - a - 1) % each),
                        hub_end(b * each + (groups + a - b - 1) % each), given->rates_bps[2]);
}
