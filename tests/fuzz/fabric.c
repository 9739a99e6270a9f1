/* Feeds any bytes to the reader of fabric files. What it accepts must read back the same when
 * written, and have ways between its hosts.
 *
 * If the first byte is odd, the rest are edits to the words of a sound file, which reach past the
 * syntax. */

#include "fabric/file.h"
#include "fabric/grid.h"
#include "fabric/routes.h"
#include "fuzz.h"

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
        require_line(why.text);
        return;
    }
    check_round_trip(graph);
    check_uses(graph);
    fabric_free(graph);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char text[EDITED_MAX];

    if (size && data[0] & 1)
        fuzz_file(text, edit_words(sound_file, GROWS_AT_END, data + 1, size - 1, text));
    else if (size)
        fuzz_file(data + 1, size - 1);
    return 0;
}
