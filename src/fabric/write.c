/* Writes a fabric as a file. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "fabric/file.h"
#include "fabric/inside.h"

/* In quotes if other readers of YAML might take it for a number, a truth or nothing. */
static void write_name(const char *before, const char *name, FILE *to)
{
    static const char *const words[] = {"null", "true", "false", "yes", "no",
                                        "on",   "off",  "y",     "n"};
    bool quoted = *name >= '0' && *name <= '9';

    for (size_t i = 0; i < COUNT_OF(words); i++)
        quoted = quoted || strcasecmp(name, words[i]) == 0;
    fprintf(to, quoted ? "%s\"%s\"" : "%s%s", before, name);
}

static void write_host(const fabric *self, const fabric_host *host, FILE *to)
{
    bool addressed = false;

    for (int i = 0; i < host->nic_count; i++)
        addressed = addressed || *self->nics[host->first_nic + i].address;
    write_name("  ", host->name, to);
    fputs(addressed ? ": {" : ": [", to);
    for (int i = 0; i < host->nic_count; i++) {
        const fabric_nic *nic = &self->nics[host->first_nic + i];

        write_name(i ? ", " : "", nic->name, to);
        if (addressed)
            fprintf(to,
                    strchr(nic->address, '.') && !strchr(nic->address, ':') ? ": %s" : ": \"%s\"",
                    nic->address);
    }
    fputs(addressed ? "}\n" : "]\n", to);
}

static void write_aggregator(const fabric *self, const fabric_aggregator *it, FILE *to)
{
    write_name("  ", it->name, to);
    write_name(": {at: ",
               it->hub == FABRIC_NONE ? self->hosts[it->host].name : self->switches[it->hub].name,
               to);
    if (*it->address)
        fprintf(to, ", address: \"%s\"", it->address);
    fputs("}\n", to);
}

static void write_rate(double rate_bps, FILE *to)
{
    const char *brief = rate_text(rate_bps);
    double read_bps = 0;
    fault ignored;

    if (!parse_rate(brief, &read_bps, &ignored) && read_bps == rate_bps)
        fputs(brief, to);
    else
        fprintf(to, "%" PRId64 "bit", (int64_t)rate_bps);
}

static void write_link(const fabric *self, const fabric_link *link, FILE *to)
{
    bool whole_us = link->latency_ns % MICROSECOND_NS == 0;

    write_name("  - {between: [", link_end_text(self, link->ends[0]), to);
    write_name(", ", link_end_text(self, link->ends[1]), to);
    fputs("], rate: ", to);
    write_rate(link->rate_bps, to);
    if (link->latency_ns != FABRIC_LATENCY_NS)
        fprintf(to, ", latency: %" PRId64 "%s", link->latency_ns / (whole_us ? MICROSECOND_NS : 1),
                whole_us ? "us" : "ns");
    fputs("}\n", to);
}

void fabric_write(const fabric *self, FILE *to)
{
    enum {
        SWITCHES_A_LINE = 8
    };

    fprintf(to, "version: %d\nhosts:\n", FILE_VERSION);
    for (int host = 0; host < self->host_count; host++)
        write_host(self, &self->hosts[host], to);
    for (int hub = 0; hub < self->switch_count; hub++)
        write_name(!hub                    ? "switches: ["
                   : hub % SWITCHES_A_LINE ? ", "
                                           : ",\n           ",
                   self->switches[hub].name, to);
    fputs(self->switch_count ? "]\n" : "", to);
    fputs(self->aggregator_count ? "aggregators:\n" : "", to);
    for (int i = 0; i < self->aggregator_count; i++)
        write_aggregator(self, &self->aggregators[i], to);
    fputs(self->link_count ? "links:\n" : "", to);
    for (int link = 0; link < self->link_count; link++)
        write_link(self, &self->links[link], to);
}
