/* An aggregator's figures, in Prometheus's text format. */
#include <inttypes.h>

#include "pool/aggregator/state.h"
#include "pool/metrics.h"

#define PREFIX "plait_aggregator_"

static void write_plain(FILE *out, const char *name, const char *meaning, uint64_t value)
{
    metric_announce(out, PREFIX, name, meaning);
    fprintf(out, PREFIX "%s %" PRIu64 "\n", name, value);
}

/* The text is printable, as all that letters bring. */
static void write_labelled(FILE *out, const char *name, const char *label, const char *text,
                           uint64_t value)
{
    fprintf(out, PREFIX "%s{%s=\"", name, label);
    for (; *text; text++)
        fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    fprintf(out, "\"} %" PRIu64 "\n", value);
}

static void write_by_cause(FILE *out, const char *name, const char *meaning,
                           const char *const *causes, const uint64_t *values, size_t count)
{
    metric_announce(out, PREFIX, name, meaning);
    for (size_t i = 0; i < count; i++)
        write_labelled(out, name, "cause", causes[i], values[i]);
}

static void write_by_tenant(FILE *out, const char *name, const char *meaning,
                            const aggregator *self, size_t offset)
{
    metric_announce(out, PREFIX, name, meaning);
    for (const account *it = self->accounts; it < self->accounts + self->account_count; it++)
        write_labelled(out, name, "tenant", it->tenant, load_u64((const uint8_t *)it + offset));
}

void aggregator_write_metrics(const aggregator *self, FILE *out)
{
    static const char *const endings[ENDING_COUNT] = {"cancelled", "child_gone", "parent_gone",
                                                      "unattached", "bad_chunk"};
    static const char *const refusals[REFUSAL_COUNT] = {"memory", "bookings", "connections",
                                                        "number"};

    write_plain(out, "enrolled", "Whether the controller knows it.", self->is_enrolled);
    write_plain(out, "memory_bytes", "Its slot memory.", self->setup.self.memory_bytes);
    write_plain(out, "booked_bytes", "Slot memory that bookings hold.", self->booked_bytes);
    write_plain(out, "bookings", "Bookings that it holds.", self->booking_count);
    write_plain(out, "connections", "Connections that bookings hold or await.", self->lane_count);
    write_by_tenant(out, "tenant_booked_bytes", "Slot memory that a tenant holds.", self,
                    offsetof(account, booked_bytes));
    write_by_tenant(out, "tenant_received_bytes_total", "Bytes of the chunks of all children.",
                    self, offsetof(account, received_bytes));
    write_by_tenant(out, "tenant_summed_bytes_total", "Bytes of sums, each counted once.", self,
                    offsetof(account, summed_bytes));
    write_plain(out, "repeats_total", "Chunks and sums that came again, and were dropped.",
                self->repeats);
    write_by_cause(out, "bookings_ended_total", "Bookings that have ended.", endings, self->endings,
                   ENDING_COUNT);
    write_by_cause(out, "bookings_refused_total", "Bookings that it could not take.", refusals,
                   self->refusals, REFUSAL_COUNT);
    write_plain(out, "connections_refused_total",
                "Callers with a booking's key whose place was taken or unknown.",
                self->lanes_refused);
}
