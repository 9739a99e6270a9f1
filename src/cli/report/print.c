/* A report for a terminal, and as JSON. */
#include <math.h>
#include <string.h>

#include "cli/report/output.h"
#include "cli/report/text.h"

enum {
    COLUMNS = 92
};

void report_describe(const report *self, char *paragraph)
{
    const story *told = &self->told;
    int hosts = 0;

    for (int i = 0; i < self->wires.host_count; i++)
        hosts += self->wires.places[i].rank_count > 0;
    if (told->witness_count < told->size)
        say(paragraph, "%d of ", told->witness_count);
    say(paragraph, "%d rank%s on %d host%s, for %s from %s", told->size, plural(told->size), hosts,
        plural(hosts), time_text(told->length_us), date_text(told->unix_us));
}

void report_conclude(const report *self, char *paragraph)
{
    int count = 0;

    for (int kind = 0; kind < FINDING_KINDS; kind++)
        count += self->judged.counts[kind];
    if (count)
        say(paragraph, "%d finding%s", count, plural(count));
    else
        say(paragraph, "Nothing wrong was found");
}

/* Breaks lines at spaces. */
static void print_paragraph(const char *opening, const char *text, FILE *to)
{
    size_t column = (size_t)fprintf(to, "%s", opening);

    for (bool is_first = true; *text; is_first = false) {
        size_t length = strcspn(text, " ");

        if (!is_first && column + 1 + length > COLUMNS)
            column = (size_t)fprintf(to, "\n  ") - 1;
        else if (!is_first)
            column += (size_t)fprintf(to, " ");
        column += fwrite(text, 1, length, to);
        text += length + (text[length] == ' ');
    }
    fputc('\n', to);
}

void report_print(const report *self, FILE *to)
{
    const verdict *judged = &self->judged;
    char summary[PARAGRAPH_BYTES] = "";

    report_describe(self, summary);
    say(summary, "\n");
    report_conclude(self, summary);
    fprintf(to, "Job %s: %s.\n", self->told.job, summary);
    for (int i = 0; i < judged->finding_count; i++) {
        const finding *one = &judged->findings[i];

        fprintf(to, "\n%s: %s\n", finding_title(one->kind), one->subject);
        print_paragraph("  ", one->text, to);
        print_paragraph("  What to do: ", one->advice, to);
    }
    if (judged->note_count)
        fputc('\n', to);
    for (int i = 0; i < judged->note_count; i++)
        print_paragraph("Note: ", judged->notes[i], to);
}

/* ---- JSON ---- */

static void put_text(const char *before, const char *key, const char *text, FILE *to)
{
    fprintf(to, "%s\"%s\": ", before, key);
    json_write_text(text, to);
}

static void put_number(const char *key, double number, bool is_known, FILE *to)
{
    fprintf(to, ", \"%s\": ", key);
    if (is_known)
        json_write_number(number, to);
    else
        fputs("null", to);
}

static void put_seconds(const char *key, double time_us, bool is_known, FILE *to)
{
    put_number(key, round(time_us * 1e3) / 1e9, is_known, to);
}

static const char *opening(int index)
{
    return index ? ",\n  {" : "\n  {";
}

static void put_culprits(const finding *found, FILE *to)
{
    fputs(", \"subjects\": [", to);
    for (int i = 0; i < found->culprit_count; i++) {
        const culprit *one = &found->culprits[i];

        fputs(i ? ", {" : "{", to);
        if (one->nic)
            put_text("", "nic", one->nic, to);
        else
            fprintf(to, "\"rank\": %d", one->rank);
        if (one->host)
            put_text(", ", "host", one->host, to);
        fputc('}', to);
    }
    fputc(']', to);
}

static void put_findings(const verdict *judged, FILE *to)
{
    fputs(",\n \"findings\": [", to);
    for (int i = 0; i < judged->finding_count; i++) {
        put_text(opening(i), "check", finding_key(judged->findings[i].kind), to);
        put_text(", ", "title", judged->findings[i].subject, to);
        put_culprits(&judged->findings[i], to);
        put_text(", ", "problem", judged->findings[i].text, to);
        put_text(", ", "advice", judged->findings[i].advice, to);
        fputc('}', to);
    }
    fputs("],\n \"notes\": [", to);
    for (int i = 0; i < judged->note_count; i++) {
        fputs(i ? ",\n  " : "\n  ", to);
        json_write_text(judged->notes[i], to);
    }
    fputc(']', to);
}

static void put_ranks(const story *told, FILE *to)
{
    fputs(",\n \"ranks\": [", to);
    for (int i = 0; i < told->witness_count; i++) {
        const witness *one = &told->witnesses[i];

        fprintf(to, "%s\"rank\": %d", opening(i), one->rank);
        put_text(", ", "host", witness_host(one), to);
        put_seconds("start_seconds", one->shift_us, true, to);
        put_number("calls", (double)one->calls, true, to);
        put_number("late_calls", (double)one->late_calls, true, to);
        put_seconds("late_seconds", one->late_us, true, to);
        fprintf(to, ", \"finalized\": %s}", one->has_ended ? "true" : "false");
    }
    fputc(']', to);
}

static void put_links(const report *self, FILE *to)
{
    fputs(",\n \"links\": [", to);
    for (int i = 0; i < self->wires.wire_count; i++) {
        const wire *one = &self->wires.wires[i];
        const link_reading *reading = &self->judged.links[i];

        put_text(opening(i), "link", wire_text(&self->wires, i), to);
        put_number("fabric_bps", one->rate_bps, one->rate_bps > 0, to);
        put_number("rate_bps", round(reading->seen_bps), reading->seen_bps > 0, to);
        put_number("load", round(1e3 * reading->load) / 1e3, reading->load >= 0, to);
        put_number("sent_bytes", one->ends[0].sent_bytes, one->ends[0].is_traced, to);
        put_number("received_bytes", one->ends[0].received_bytes, one->ends[0].is_traced, to);
        fputc('}', to);
    }
    fputc(']', to);
}

static void put_calls(const story *told, FILE *to)
{
    fputs(",\n \"calls\": [", to);
    for (int i = 0; i < told->tally_count; i++) {
        const call_tally *row = &told->tallies[i];

        put_text(opening(i), "call", row->call, to);
        put_text(", ", "group", story_group_name(told, row->group), to);
        put_text(", ", "algorithm", row->algorithm, to);
        put_number("least_bytes", row->least_bytes, true, to);
        put_number("most_bytes", row->most_bytes, true, to);
        put_number("calls", round(row->count / row->rank_count), true, to);
        put_seconds("median_seconds", tally_median_us(row), true, to);
        put_seconds("longest_seconds", row->longest_us, true, to);
        put_seconds("planned_seconds", row->planned_us / MAX(row->planned_count, 1),
                    row->planned_count > 0, to);
        fputc('}', to);
    }
    fputc(']', to);
}

void report_print_json(const report *self, FILE *to)
{
    put_text("{" JSON_VERSION ", ", "job", self->told.job, to);
    put_number("size", self->told.size, true, to);
    put_seconds("seconds", self->told.length_us, true, to);
    put_seconds("clock_error_seconds", self->told.clock_error_us, self->told.clock_error_us >= 0,
                to);
    put_findings(&self->judged, to);
    put_ranks(&self->told, to);
    put_links(self, to);
    put_calls(&self->told, to);
    fputs("}\n", to);
}
