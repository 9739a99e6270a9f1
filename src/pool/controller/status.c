/* The status, for people and as JSON. A tenant sees its own teams and its own part of each
 * aggregator. Names of tenants and of the fabric hold nothing that JSON would need to escape. */
#include "pool/controller/state.h"

enum {
    STATUS_VERSION = 1,
    HOSTS_SHOWN_MAX = 8, /* as text */
};

typedef struct view {
    const controller *of;
    const account *first, *end;
    bool is_whole;
    FILE *out;
} view;

/* A team, or a lease whose team has yet to come back with it. */
typedef struct entry {
    const account *owner;
    uint64_t id;
    const team *members; /* either of these may be NULL */
    const lease *held;
} entry;

typedef void (*entry_writer)(const view *from, const entry *it, bool is_first);

static const lease *found_lease(const team *which)
{
    list_each (each, &which->owner->leases, lease, link)
        if (each->state == LEASE_FOUND && each->team_id == which->id)
            return each;
    return NULL;
}

static void write_entries(const view *from, entry_writer write)
{
    int count = 0;

    for (const account *owner = from->first; owner < from->end; owner++) {
        list_each (each, &owner->teams, team, link)
            write(from,
                  &(entry){owner, each->id, each, each->held ? each->held : found_lease(each)},
                  !count++);
        list_each (each, &owner->leases, lease, link)
            if (each->state == LEASE_FOUND && !teams_find(owner, each->team_id))
                write(from, &(entry){owner, each->team_id, NULL, each}, !count++);
    }
}

static const char *state_of(const entry *it)
{
    const team *members = it->members;

    if (it->held && it->held->state == LEASE_FOUND)
        return "returning";
    if (!members || members->present_count < members->worker_count)
        return "gathering";
    if (!members->busy_count)
        return "idle";
    if (!members->is_bidding)
        return members->stall_count ? "stalled" : "failing";
    if (it->held)
        return it->held->state == LEASE_OFFERED ? "leased" : "moving";
    return members->has_portion && !members->due.grant_count ? "unserved" : "waiting";
}

static size_t booked_at(const view *from, const site *at)
{
    size_t bytes = 0;

    list_each (each, &at->bookings, booking, site_link)
        if (each->state != BOOKING_STRANDED && (from->is_whole || each->of->owner == from->first))
            bytes += booking_load(each).bytes;
    return bytes;
}

static const char *host_name(const view *from, const worker *member)
{
    return from->of->setup.graph->hosts[member->host].name;
}

/* ---- JSON ---- */

static const char *json_truth(bool value)
{
    return value ? "true" : "false";
}

static void write_json_lease(const view *from, const lease *held)
{
    const char *comma = "";
    int strand_count = 0;

    fprintf(from->out, "\"lease\": \"" ID_FORMAT "\", \"bookings\": [", held->terms.lease);
    list_each (each, &held->bookings, booking, lease_link) {
        fprintf(from->out,
                "%s{\"aggregator\": \"%s\", \"root\": %s, \"fan_in\": %u, \"slots\": %u, "
                "\"chunk_bytes\": %u, \"bytes\": %zu}",
                comma, site_name(from->of, each->at), json_truth(!each->is_leaf), each->fan_in,
                each->slots, each->chunk_bytes, booking_load(each).bytes);
        strand_count += !each->is_leaf;
        comma = ", ";
    }
    fprintf(from->out, "], \"strands\": %d, \"booked_bytes\": %zu, \"rate_bps\": %.0f",
            strand_count, lease_bytes(held), lease_rate_bps(held));
}

static void write_json_entry(const view *from, const entry *it, bool is_first)
{
    const team *members = it->members;
    const char *comma = "";

    fprintf(from->out,
            "%s\n  {\"tenant\": \"%s\", \"id\": \"" ID_FORMAT "\", \"state\": \"%s\", "
            "\"workers\": %u, \"present\": %u, \"busy\": %s, \"summed_bytes\": %" PRIu64 ",\n"
            "   \"hosts\": [",
            is_first ? "" : ",", it->owner->terms->name, it->id, state_of(it),
            members ? members->worker_count : 0, members ? members->present_count : 0,
            json_truth(members && members->busy_count), members ? members->summed_bytes : 0);
    if (members) {
        list_each (each, &members->workers, worker, link) {
            fprintf(from->out, "%s\"%s\"", comma, host_name(from, each));
            comma = ", ";
        }
    }
    fputs("],\n   ", from->out);
    if (it->held)
        write_json_lease(from, it->held);
    else
        fputs("\"lease\": null, \"bookings\": [], \"strands\": 0, \"booked_bytes\": 0, "
              "\"rate_bps\": 0",
              from->out);
    fputc('}', from->out);
}

static void write_json_tenant(const view *from, const account *each)
{
    const entitlement *share = &each->terms->share;

    fprintf(from->out, "%s\n  {\"name\": \"%s\", \"weight\": %g, \"quota_bytes\": ",
            each == from->first ? "" : ",", each->terms->name, share->weight);
    if (share->quota_bytes == SIZE_MAX)
        fputs("null", from->out);
    else
        fprintf(from->out, "%zu", share->quota_bytes);
    fprintf(from->out,
            ", \"booked_bytes\": %zu, \"summed_bytes\": %" PRIu64
            ", \"teams\": %d, \"connections\": %d}",
            each->booked_bytes, each->summed_bytes, each->team_count, each->cord_count);
}

static void write_json_site(const view *from, const site *at)
{
    fprintf(from->out,
            "%s\n  {\"name\": \"%s\", \"enrolled\": %s, \"memory_bytes\": %zu, "
            "\"booked_bytes\": %zu",
            at == from->of->sites ? "" : ",", site_name(from->of, at), json_truth(at->keeper),
            at->has.memory_bytes, booked_at(from, at));
    if (from->is_whole)
        fprintf(from->out, ", \"summed_bytes\": %" PRIu64 ", \"address\": \"%s\"", at->summed_bytes,
                at->address);
    fputc('}', from->out);
}

static void write_json(const view *from)
{
    const controller *self = from->of;

    fprintf(from->out, "{\"version\": %d, \"sharing\": \"%s\", \"settled\": %s,\n \"tenants\": [",
            STATUS_VERSION, sharing_name(self->setup.rule), json_truth(self->is_settled));
    for (const account *each = from->first; each < from->end; each++)
        write_json_tenant(from, each);
    fputs("],\n \"aggregators\": [", from->out);
    for (int i = 0; i < self->setup.graph->aggregator_count; i++)
        write_json_site(from, &self->sites[i]);
    fputs("],\n \"teams\": [", from->out);
    write_entries(from, write_json_entry);
    fputs("]}\n", from->out);
}

/* ---- Text ---- */

static const char *bytes_text_in(double bytes, char *buffer, size_t size)
{
    const char *unit = " KMGTPE";

    for (; bytes >= 1024 && unit[1]; unit++)
        bytes /= 1024;
    snprintf(buffer, size, "%.4g%.*s", bytes, *unit != ' ', unit);
    return buffer;
}
#define bytes_text(bytes) bytes_text_in((double)(bytes), (char[16]){0}, 16)

static void write_text_entry(const view *from, const entry *it, bool is_first)
{
    const team *members = it->members;
    char workers[32];
    int count = 0;

    if (is_first)
        fprintf(from->out, "\n%-16s  %-12s %-9s %9s %8s %10s %8s  %s\n", "team", "tenant", "state",
                "workers", "booked", "rate", "summed", "hosts");
    snprintf(workers, sizeof workers, "%u/%u", members ? members->present_count : 0,
             members ? members->worker_count : 0);
    fprintf(from->out, ID_FORMAT "  %-12s %-9s %9s %8s %10s %8s ", it->id, it->owner->terms->name,
            state_of(it), workers, bytes_text(it->held ? lease_bytes(it->held) : 0),
            it->held && it->held->terms.strand_count ? rate_text(lease_rate_bps(it->held)) : "-",
            bytes_text(members ? members->summed_bytes : 0));
    if (members)
        list_each (each, &members->workers, worker, link)
            if (count++ < HOSTS_SHOWN_MAX)
                fprintf(from->out, " %s", host_name(from, each));
    fputs(count > HOSTS_SHOWN_MAX ? " ...\n" : "\n", from->out);
    if (it->held)
        list_each (each, &it->held->bookings, booking, lease_link)
            fprintf(from->out, "  %s at %s: %u slots of %s for %u children\n",
                    each->is_leaf ? "  leaf" : "root", site_name(from->of, each->at), each->slots,
                    bytes_text(each->chunk_bytes), each->fan_in);
}

static void write_table(const view *from)
{
    const controller *self = from->of;

    if (!self->is_settled)
        fputs("The controller has just started, and waits to hear of older leases.\n\n", from->out);
    fprintf(from->out, "%-16s %8s %8s %8s %8s %6s\n", "tenant", "weight", "quota", "booked",
            "summed", "teams");
    for (const account *each = from->first; each < from->end; each++) {
        const entitlement *share = &each->terms->share;

        fprintf(from->out, "%-16s %8g %8s %8s %8s %6d\n", each->terms->name, share->weight,
                share->quota_bytes == SIZE_MAX ? "none" : bytes_text(share->quota_bytes),
                bytes_text(each->booked_bytes), bytes_text(each->summed_bytes), each->team_count);
    }
    fprintf(from->out, "\n%-16s %8s %8s %8s  %s\n", "aggregator", "memory", "booked", "summed",
            "address");
    for (const site *at = self->sites; at < self->sites + self->setup.graph->aggregator_count; at++)
        fprintf(from->out, "%-16s %8s %8s %8s  %s\n", site_name(self, at),
                bytes_text(at->has.memory_bytes), bytes_text(booked_at(from, at)),
                from->is_whole ? bytes_text(at->summed_bytes) : "-",
                !at->keeper      ? "not enrolled"
                : from->is_whole ? at->address
                                 : "-");
    write_entries(from, write_text_entry);
}

void controller_write_status(const controller *self, int tenant_index, status_form form, FILE *out)
{
    bool is_whole = tenant_index < 0;
    const account *first = self->accounts + MAX(tenant_index, 0);
    view from = {self, first, is_whole ? self->staff : first + 1, is_whole, out};

    (form == STATUS_AS_JSON ? write_json : write_table)(&from);
}
