/* Feeds any bytes to the reader of fabric files. What it accepts must read back the same when
 * written, and have ways between its hosts.
 *
 * If the first byte is odd, the rest are edits to the words of a sound file, which reach past the
 * syntax. */
#include <stdlib.h>
#include <string.h>

#include "fabric/file.h"
#include "fabric/grid.h"
#include "fabric/routes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Words end at bars. Those of the last line, a comment, are there to be drawn on. */
static const char sound_file[] =
    "version|: |1|\n|hosts|:\n  |h0|: |{|eth0|: |198.18.1.1|, |eth1|: |'fd00::1/64'|}|\n"
    "  |h1|: |&nics |[|eth0|, |eth1|, |eth2|]|\n  |h2|: |*nics|\n|switches|: |[|tor|, |spine|]|\n"
    "|aggregators|: |{|a0|: |{|at|: |tor|, |address|: |'[::1]:7400'|}|}|\n|links|:\n"
    "|- {between: [|h0/eth0|, |tor|], |rate|: |25Gbit|, |latency|: |1.5us|}\n"
    "|- {between: [|h1/eth0|, |spine|], rate: |2.5G|}\n|- {between: [tor, spine], rate: 1G}\n"
    "|- {between: [|h1/eth1|, |h2/eth0|], rate: |123456789bit|}\n"
    "|- {between: [|h2/eth1|, |h0/eth1|], rate: 1G}\n"
    "|# |h1/eth2|h2/eth2|null|007|3GB/s|1000T|0ns|off|<<|--- |\"\\0\"|::ffff:198.18.1.1||";

enum {
    WORDS_MAX = 128,
    WORD_MAX = 64,
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static char *written(const fabric *graph, size_t *size)
{
    char *text = NULL;
    FILE *to = open_memstream(&text, size);

    require(to);
    fabric_write(graph, to);
    require(fclose(to) == 0);
    return text;
}

static void check_round_trip(const fabric *graph)
{
    size_t size = 0;
    char *text = written(graph, &size);
    fabric *copy = NULL;
    fault why;

    require(!fabric_parse("copy", text, size, &copy, &why));
    require(fabric_digest(copy) == fabric_digest(graph));

    char *again = written(copy, &size);
    require(strcmp(text, again) == 0);
    free(again);
    fabric_free(copy);
    free(text);
}

static void check_uses(const fabric *graph)
{
    int hosts[] = {0, graph->host_count - 1, 1};
    routes *ways = NULL;
    grid *found = NULL;
    fault why;

    if (graph->host_count < 3)
        return;
    require(!routes_create(graph, &ways, &why));
    require(routes_count(ways, 0, 2) > 0 && routes_way(ways, 2, 0, 0).rate_bps >= 1);
    routes_free(ways);
    require(!grid_find(graph, hosts, 3, &found, &why));
    grid_free(found);
}

static void fuzz_file(const void *bytes, size_t size)
{
    fabric *graph = NULL;
    fault why;

    if (fabric_parse("f", bytes, size, &graph, &why)) {
        require(strncmp(why.text, "f:", 2) == 0 && why.text[2] >= '1' && why.text[2] <= '9');
        for (const char *at = why.text; *at; at++)
            require(*at >= ' ' && *at <= '~');
        return;
    }
    check_round_trip(graph);
    check_uses(graph);
    fabric_free(graph);
}

/* An edit is a word's place, and the place of the word that replaces it or else a new byte. */
static void fuzz_edits(const uint8_t *edits, size_t size)
{
    char sound[sizeof sound_file], words[WORDS_MAX][WORD_MAX], text[WORDS_MAX * WORD_MAX];
    const char *originals[WORDS_MAX];
    size_t count = 0, length = 0;

    for (char *rest = memcpy(sound, sound_file, sizeof sound); rest; count++) {
        require(count < WORDS_MAX);
        originals[count] = strsep(&rest, "|");
        snprintf(words[count], WORD_MAX, "%s", originals[count]);
    }
    for (; size >= 2; edits += 2, size -= 2) {
        char *word = words[edits[0] % 128 % count];
        size_t used = strlen(word);

        if (edits[0] < 128)
            snprintf(word, WORD_MAX, "%s", originals[edits[1] % count]);
        else
            snprintf(word + used, WORD_MAX - used, "%c", edits[1]);
    }
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(text + length, WORD_MAX, "%s", words[i]);
    fuzz_file(text, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] & 1)
        fuzz_edits(data + 1, size - 1);
    else if (size)
        fuzz_file(data + 1, size - 1);
    return 0;
}
