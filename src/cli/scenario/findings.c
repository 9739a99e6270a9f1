#include "cli/scenario/findings.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/text.h"

enum {
    LINKS_SHOWN = 6
};

/* A link that is nearly as busy as the busiest is a bottleneck too. */
static const double BOTTLENECK_SHARE = 0.98;

const char *seconds_text_in(double seconds, char *buffer, size_t size)
{
    const char *unit = seconds >= 1 ? "s" : seconds >= 1e-3 ? "ms" : "us";

    snprintf(buffer, size, seconds >= 1000 ? "%.0f %s" : "%.4g %s",
             seconds * (seconds >= 1      ? 1
                        : seconds >= 1e-3 ? 1e3
                                          : 1e6),
             unit);
    return buffer;
}

/* The next bottleneck's arc after the given one, or the first after -1; -1 when there is none. */
static int next_bottleneck(const scenario *about, double peak_s, int arc)
{
    for (int link = arc < 0 ? 0 : arc / 2 + 1; peak_s > 0 && link < about->graph->link_count;
         link++) {
        if (about->arc_seconds[busier_arc(about, link)] >= BOTTLENECK_SHARE * peak_s)
            return busier_arc(about, link);
    }
    return -1;
}

/* The fastest that is left, which is then struck off; or ALGORITHM_ANY. */
static algorithm take_fastest(const findings *found, bool *struck)
{
    algorithm best = ALGORITHM_ANY;

    for (algorithm method = 0; method < ALGORITHM_COUNT; method++) {
        if (!struck[method] && found->others[method] < PLAN_NEVER_S &&
            (best == ALGORITHM_ANY || found->others[method] < found->others[best]))
            best = method;
    }
    struck[best] = true;
    return best;
}

#define ARC_ENDS(about, arc)                                                                       \
    link_end_text((about)->graph, arc_tail((about)->graph, arc)),                                  \
        link_end_text((about)->graph, arc_head((about)->graph, arc))

/* Names in a fabric hold nothing that JSON would need to escape. */
static void print_json(const scenario *about, const findings *found, double peak_s)
{
    bool struck[ALGORITHM_COUNT + 1] = {false};
    const char *comma = "";

    printf("{" JSON_VERSION
           ", \"collective\": \"%s\", \"bytes\": %zu, \"hosts\": %d, \"ranks\": %d,\n"
           " \"algorithm\": \"%s\", \"origin\": \"%s\", \"seconds\": %.9g, \"bound_seconds\": ",
           collective_name(about->need.kind), about->bytes, about->host_count, about->size,
           algorithm_name(about->method), found->origin, found->seconds);
    printf(found->bound_s > 0 ? "%.9g" : "null", found->bound_s);
    printf(",\n \"bottlenecks\": [");
    for (int arc = -1; (arc = next_bottleneck(about, peak_s, arc)) >= 0; comma = ",")
        printf("%s\n  {\"from\": \"%s\", \"to\": \"%s\", \"fabric_bps\": %.0f, \"busy_seconds\": "
               "%.9g}",
               comma, ARC_ENDS(about, arc), arc_rate_bps(about->graph, arc),
               about->arc_seconds[arc]);
    fputs(found->others ? "],\n \"runners_up\": [" : "", stdout);
    comma = "";
    struck[about->method] = true;
    for (algorithm next; found->others && (next = take_fastest(found, struck)) != ALGORITHM_ANY;
         comma = ",")
        printf("%s\n  {\"algorithm\": \"%s\", \"seconds\": %.9g}", comma, algorithm_name(next),
               found->others[next]);
    printf("]}\n");
}

static void print_text(const scenario *about, const findings *found, double peak_s)
{
    bool struck[ALGORITHM_COUNT + 1] = {false};
    int count = 0;

    printf("%s of %zu bytes, %d ranks on %d hosts\n\n", collective_name(about->need.kind),
           about->bytes, about->size, about->host_count);
    printf("algorithm   %s\n%-11s %s\n", algorithm_name(about->method), found->origin,
           seconds_text(found->seconds));
    if (found->bound_s > found->seconds)
        printf("bound       %s, for links that cannot burst\n", seconds_text(found->bound_s));
    else if (found->bound_s > 0)
        printf("bound       %s, so it reaches %.1f%% of the optimum or more\n",
               seconds_text(found->bound_s), 100 * found->bound_s / found->seconds);
    for (int arc = -1; (arc = next_bottleneck(about, peak_s, arc)) >= 0; count++) {
        if (count < LINKS_SHOWN)
            printf("%s  %s to %s, %s, busy %.0f%% of the time\n", count ? "" : "\nbottlenecks\n",
                   ARC_ENDS(about, arc), rate_text(arc_rate_bps(about->graph, arc)),
                   100 * about->arc_seconds[arc] / found->seconds);
    }
    if (count > LINKS_SHOWN)
        printf("  and %d more, of %d links\n", count - LINKS_SHOWN, about->graph->link_count);
    count = 0;
    struck[about->method] = true;
    for (algorithm next; found->others && (next = take_fastest(found, struck)) != ALGORITHM_ANY;
         count++)
        printf("%s  %-11s %10s  %6.2f times as long\n", count ? "" : "\nrunners-up\n",
               algorithm_name(next), seconds_text(found->others[next]),
               found->others[next] / found->seconds);
}

int findings_show(const scenario *about, const findings *found)
{
    double peak_s = 0;
    fault why;

    for (int arc = 0; arc < 2 * about->graph->link_count; arc++)
        peak_s = MAX(peak_s, about->arc_seconds[arc]);
    (about->json ? print_json : print_text)(about, found, peak_s);
    if (about->drawing_path && drawing_write(about, found, &why) != PLAIT_OK)
        return cli_finish(about->program, cli_fail(about->program, "--svg: %s", why.text));
    return cli_finish(about->program, EXIT_SUCCESS);
}
