#include "ways/wiring.h"

#include <stdio.h>
#include <unistd.h>

enum {
    NICS_MAX = 32
};

typedef struct nic {
    int host, network;
    char name[16], address[32];
    const char *suffix; /* for "ip address add" */
} nic;

typedef struct drawing {
    nic nics[NICS_MAX];
    int nic_count, host_count, network_count;
    int sizes[NICS_MAX]; /* of the networks */
} drawing;

static void draw(const char *layout, drawing *out)
{
    int owned[HOSTS_MAX] = {0};
    bool six = false;

    *out = (drawing){.network_count = 1};
    for (const char *at = layout; *at; at++) {
        out->network_count += *at == ' ';
        six = *at == ':' || (six && *at != ' ');
        if (*at == ' ' || *at == ':')
            continue;

        nic *it = &out->nics[out->nic_count++];

        *it = (nic){*at - '0', out->network_count - 1, .suffix = six ? "/64 nodad" : "/24"};
        snprintf(it->name, sizeof it->name, "nic%d", owned[it->host]++);
        snprintf(it->address, sizeof it->address, six ? "2001:db8:%d::%d" : "198.18.%d.%d",
                 it->network + 1, ++out->sizes[it->network]);
        out->host_count = MAX(out->host_count, it->host + 1);
    }
}

static void write_hosts(const drawing *plan, FILE *to)
{
    fprintf(to, "version: 1\nhosts:\n");
    for (int host = 0; host < plan->host_count; host++) {
        fprintf(to, "  host%d:\n", host);
        for (const nic *it = plan->nics; it < plan->nics + plan->nic_count; it++)
            if (it->host == host)
                fprintf(to, "    %s: \"%s\"\n", it->name, it->address);
    }
}

static void lay_switches(const drawing *plan, const hosts *machines, FILE *to)
{
    fprintf(to, "switches: [");
    for (int i = 0, count = 0; i < plan->network_count; i++) {
        if (plan->sizes[i] == 2)
            continue;
        fprintf(to, "%sswitch%d", count++ ? ", " : "", i);
        assert_true(hosts_shell(machines, plan->host_count,
                                "ip link add name switch%d up type bridge mcast_snooping 0", i));
    }
    fprintf(to, "]\n");
}

static void lay_links(const drawing *plan, const hosts *machines, FILE *to)
{
    fprintf(to, "links:\n");
    for (const nic *it = plan->nics; it < plan->nics + plan->nic_count; it++) {
        char port[16];

        fprintf(to, "  - {rate: 1Gbit, between: [host%d/%s, ", it->host, it->name);
        if (plan->sizes[it->network] == 2) {
            hosts_cable(machines, it->host, it->name, it[1].host, it[1].name);
            it++;
            fprintf(to, "host%d/%s]}\n", it->host, it->name);
            continue;
        }
        snprintf(port, sizeof port, "link%d", (int)(it - plan->nics));
        hosts_cable(machines, it->host, it->name, plan->host_count, port);
        assert_true(hosts_shell(machines, plan->host_count, "ip link set %s master switch%d", port,
                                it->network));
        fprintf(to, "switch%d]}\n", it->network);
    }
}

/* The kernel opens a link some time after both of its ends are up. */
static void await_links(const hosts *machines, int host)
{
    assert_true(hosts_shell(machines, host,
                            "for try in $(seq 500); do { ip link; bridge link; } | "
                            "grep -Eq 'state (DOWN|LOWERLAYERDOWN|disabled)' || exit 0; "
                            "sleep 0.01; done; exit 1"));
}

void wiring_create(const char *layout, wiring *out)
{
    drawing plan;

    draw(layout, &plan);
    *out = (wiring){hosts_create(plan.host_count), "PLAIT_FABRIC=/tmp/plait-test-XXXXXX"};
    if (!out->machines)
        skip();

    FILE *to = fdopen(mkstemp(strchr(out->setting, '/')), "w");

    assert_non_null(to);
    /* Or for a second or two, a NIC could not ask for its neighbours on behalf of another. */
    if (strchr(layout, ':'))
        wiring_tune(out, "ipv6/conf/default/accept_dad", "0");
    write_hosts(&plan, to);
    lay_switches(&plan, out->machines, to);
    lay_links(&plan, out->machines, to);
    assert_int_equal(fclose(to), 0);
    for (const nic *it = plan.nics; it < plan.nics + plan.nic_count; it++)
        assert_true(hosts_shell(out->machines, it->host, "ip address add %s%s dev %s", it->address,
                                it->suffix, it->name));
    /* A new namespace takes these over from the machine. */
    wiring_tune(out, "ipv4/ip_forward", "0");
    wiring_tune(out, "ipv4/conf/*/rp_filter", "0");
    for (int host = 0; host <= plan.host_count; host++)
        await_links(out->machines, host);
}

void wiring_free(wiring *self)
{
    unlink(strchr(self->setting, '/'));
    hosts_free(self->machines);
}

void wiring_tune(const wiring *self, const char *name, const char *value)
{
    for (int host = 0; host < hosts_count(self->machines); host++)
        assert_true(hosts_shell(self->machines, host,
                                "for file in /proc/sys/net/%s; do echo %s >$file; done", name,
                                value));
}

void wiring_run(const wiring *self, ranks_plan plan, rank_body body, const void *argument)
{
    plan.hosts = self->machines;
    plan.count = plan.count ? plan.count : hosts_count(self->machines);
    plan.environment = ENVIRONMENT(self->setting, "PLAIT_IFACES=^eth0", "PLAIT_KEY=ours",
                                   "PLAIT_TIMEOUT=off", "PLAIT_PEER_TIMEOUT=off");
    assert_true(ranks_run(&plan, body, (void *)argument));
}

void run_on(const char *layout, ranks_plan plan, rank_body body, const void *argument)
{
    wiring made;

    wiring_create(layout, &made);
    wiring_run(&made, plan, body, argument);
    wiring_free(&made);
}
