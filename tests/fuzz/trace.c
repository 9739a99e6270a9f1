/* Feeds any bytes to the reader of traces, and makes a whole report of them. Its page must be
 * UTF-8, and hold no markup from the trace.
 *
 * If the first byte is odd, the rest are edits to the words of sound traces, which reach past the
 * syntax. */

#include "cli/report/output.h"
#include "cli/report/text.h"
#include "fuzz.h"

static const char head[] = "[\n{\"cat\":\"job\",\"name\":\"rank\",\"args\":{\"rank\":%d,\"size\":3,"
                           "\"host\":\"<q>\",\"site\":\"h%d\",\"namespace\":\"%d\"}},\n";

/* Words end at bars, and ' stands for ". Those of the last line are there to be drawn on. */
static const char sound_events[] =
    "{'cat':'job','name':|'fabric'|,'args':{'source':|'discovery'|,'text':'{version: 1, hosts: "
    "{h0: [a, b], h1: [a, b]}, switches: [s], links: [{between: [h0/a, s], rate: |1G|}, "
    "{between: [h1/a, s], rate: 9G}, {between: [h0/b, h1/b], rate: 1G}]}'}}\n"
    "{'cat':'job','name':'nic','args':{'nic':|'a'|,'subnet':|'<q>'|,'mtu':|1500|,'link':|0|}}\n"
    "{'cat':'job','name':'clock','args':{'peer':|1|,'offset_us':|-5|,'error_us':|2|}}\n"
    "{'cat':'job','name':'group','args':{'group':|'g'|,'name':|'<q>'|,'ranks':|'0-1,7'|}}\n"
    "{'cat':'call','name':|'c'|,'ts':|1|,'dur':|9e5|,'args':{'group':'g',|'bytes'|:|8|,"
    "'planned_us':|3|}}\n"
    "{'cat':'wait','name':|'late'|,'ts':|1|,'dur':|5e5|,'args':{'group':'g','sequence':|1|}}\n"
    "{'cat':'link','name':'load','ts':|0|,'dur':|1e5|,'args':{'nic':|'a'|,'link':|0|,"
    "'sent_bytes':|1e6|,'flows':|[[|1|,|1|,|1e6|,|9e5|]]|}}\n"
    "{'cat':'fault','name':|'link'|,'ts':|7|,'args':{'link':|1|,'share':|0.5|,'peer':|1|,"
    "'ends':|'<q>'|,'text':|'t'|}}\n"
    "|'stuck'|'lost'|'failover'|'shrink'|'lease'|'error'|'end'|1e16|1e-300|99|null|{}|'\\ud800'|";

enum {
    RANKS = 2,
};

static void read_trace(story *told, int rank, const void *events, size_t events_size)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);
    reader trace = {0};
    const json *first = NULL;
    fault why;

    require(file);
    fprintf(file, head, rank, rank, rank);
    fwrite(events, 1, events_size, file);
    require(fclose(file) == 0 && (file = fmemopen(bytes, size, "r")));
    require(!reader_start(&trace, file, &first, &why) && first);
    require(!story_read(told, &trace, first, &why));
    reader_clear(&trace);
    fclose(file);
    free(bytes);
}

static void check_report(report *made)
{
    char *text = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&text, &size);
    uint32_t character = 0;
    fault why;

    require(to && !story_finish(&made->told, &why));
    require(!wiring_derive(&made->told, &made->wires, &why));
    require(!verdict_reach(&made->told, &made->wires, &made->judged, &why));
    require(!report_write_page(made, to, &why) && fflush(to) == 0);
    require(!strstr(text, "<q"));
    report_print(made, to);
    report_print_json(made, to);
    require(fclose(to) == 0);
    for (size_t at = 0, length = 0; at < size; at += length) {
        character = (unsigned char)text[at];
        length = character < 0x80 ? 1 : utf8_read(text + at, size - at, &character);
        require(length && (character >= ' ' || character == '\n'));
    }
    free(text);
}

static size_t edit(const uint8_t *edits, size_t size, char *text)
{
    char sound[sizeof sound_events];

    for (size_t i = 0; i < sizeof sound; i++)
        sound[i] = (char)(sound_events[i] == '\'' ? '"' : sound_events[i]);
    return edit_words(sound, GROWS_INSIDE, edits, size, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char text[EDITED_MAX];
    report made = {0};

    if (!size)
        return 0;
    for (int rank = 0; rank < RANKS; rank++) {
        /* The first rank gets half of the edits, so that the two differ. */
        if (data[0] & 1)
            read_trace(&made.told, rank, text, edit(data + 1, (size - 1) / (RANKS - rank), text));
        else
            read_trace(&made.told, rank, data + 1, size - 1);
    }
    check_report(&made);
    verdict_clear(&made.judged);
    wiring_clear(&made.wires);
    story_clear(&made.told);
    return 0;
}
