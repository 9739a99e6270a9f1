/* Tree packing on random fabrics, against its bound, and that against a linear program which shares
 * no code with it. To try other seeds, pass the first and how many. */
#include <Clp_C_Interface.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "fabric/file.h"
#include "plan/ground.h"
#include "support/seed.h"

enum {
    SOLVED_HOSTS_MAX = 8,
    ROWS_MAX = 512,
};

static int first_seed = 1, seed_count = 400;

/* One weak host often sets the generator's bound. Here every host has a ring's cables, a chord or a
 * switch or both, and rates that are near each other, so that nearly all links must be filled. */
static void write_dense(uint64_t seed, FILE *to)
{
    int count = 5 + (int)seed_below(&seed, 12);

    fputs("version: 1\nswitches: [s0, s1]\nhosts:\n", to);
    for (int host = 0; host < count; host++)
        fprintf(to, "  h%d: [next, back, up, out, in]\n", host);
    fputs("links:\n", to);
    for (int host = 0, chord = 2 + (int)seed_below(&seed, MAX(count, 5) - 3); host < count;
         host++) {
        uint64_t extras = 1 + seed_below(&seed, 3);

        fprintf(to, "  - {between: [h%d/next, h%d/back], rate: %dGbit}\n", host, (host + 1) % count,
                10 + (int)seed_below(&seed, 20));
        if (extras & 1)
            fprintf(to, "  - {between: [h%d/out, h%d/in], rate: %dGbit}\n", host,
                    (host + chord) % count, 10 + (int)seed_below(&seed, 20));
        if (extras & 2)
            fprintf(to, "  - {between: [h%d/up, s%d], rate: %dGbit}\n", host,
                    (int)seed_below(&seed, 2), 10 + (int)seed_below(&seed, 40));
    }
    fputs("  - {between: [s0, s1], rate: 20Gbit}\n", to);
}

/* Odd cases are the generator's, and even ones dense. */
static void place_random(int number, char text[64], ground *out)
{
    char contents[4096];
    FILE *file = fmemopen(contents, sizeof contents, "w");
    fault why;

    snprintf(text, 64, "random:%d@%s", number / 2 + 1,
             number % 4 == 1 ? "100Mbit,200Mbit,400Mbit" : "10Gbit,25Gbit,40Gbit,100Gbit");
    write_dense((uint64_t)number, file);
    fclose(file);
    if (number % 2) {
        ground_load(text, out);
    } else {
        fabric *dense = NULL;

        snprintf(text, 64, "dense case %d", number);
        assert_ok(fabric_parse(text, contents, strlen(contents), &dense, &why), why);
        ground_take(text, dense, out);
    }
    ground_place(out, out->graph->host_count);
}

static outlook packed(const ground *on, collective kind)
{
    outlook found =
        ground_outlook(on, (demand){kind, (size_t)1 << 32, .wanted = ALGORITHM_PACKING});

    assert_int_equal(found.method, ALGORITHM_PACKING);
    return found;
}

static void check_near_bound(const ground *on, collective kind, double *worst)
{
    outlook found = packed(on, kind);
    double ratio = found.seconds / found.bound_s;

    if (ratio < 0.99999 || ratio > 1.05)
        fail_msg("%s on %s takes %g of its bound", collective_name(kind), on->text, ratio);
    *worst = MAX(*worst, ratio);
}

static void check_seeds(collective kind, collective reversed)
{
    double worst = 0;

    for (int seed = first_seed; seed < first_seed + seed_count; seed++) {
        char text[64];
        ground on;

        place_random(seed, text, &on);
        check_near_bound(&on, kind, &worst);
        ground_verify(&on, (plan_key){kind, ALGORITHM_PACKING, 0, false}, (uint64_t)seed);
        if (reversed != kind) {
            check_near_bound(&on, reversed, &worst);
            ground_verify(&on, (plan_key){reversed, ALGORITHM_PACKING, 0, false}, (uint64_t)seed);
        }
        ground_free(&on);
    }
    print_message("at worst %.4f of the bound\n", worst);
}

TEST(allreduce_is_right_and_near_its_bound)
{
    check_seeds(COLLECTIVE_ALLREDUCE, COLLECTIVE_ALLREDUCE);
}

TEST(allgather_and_reduce_scatter_are_too)
{
    check_seeds(COLLECTIVE_ALLGATHER, COLLECTIVE_REDUCE_SCATTER);
}

TEST(broadcast_and_reduce_are_too)
{
    check_seeds(COLLECTIVE_BROADCAST, COLLECTIVE_REDUCE);
}

/* ---- The linear program ----
 *
 * A column for each pair of NICs that reach each other holds the weight of all trees that use it.
 * Such weights are a mix of spanning trees exactly if they add up to N - 1, and to at most |S| - 1
 * within every set S of hosts (Edmonds). Row S is that set's, and the links' rows come after. */

typedef struct column {
    int rows[ROWS_MAX], count;
    double ones[ROWS_MAX];
} column;

static void add_pair(Clp_Simplex *model, column path, unsigned hosts, unsigned all)
{
    for (unsigned set = 0; set <= all; set++) {
        if ((set & hosts) == hosts)
            path.rows[path.count++] = (int)set;
    }
    for (int i = 0; i < path.count; i++)
        path.ones[i] = 1;
    Clp_addColumns(model, 1, &(double){0}, &(double){DBL_MAX}, &(double){0},
                   (CoinBigIndex[]){0, path.count}, path.rows, path.ones);
}

/* These fabrics have no cycles of switches, so there is one path to each NIC. */
static void walk(Clp_Simplex *model, const fabric *graph, int from_host, int arc, column path)
{
    unsigned all = (1U << graph->host_count) - 1;
    link_end end = graph->links[arc / 2].ends[1 - arc % 2];

    path.rows[path.count++] = (int)all + 1 + arc / 2;
    if (end.nic != FABRIC_NONE && graph->nics[end.nic].host > from_host)
        add_pair(model, path, 1U << from_host | 1U << graph->nics[end.nic].host, all);
    for (int next = 0; end.nic == FABRIC_NONE && next < 2 * graph->link_count; next++) {
        if (next / 2 != arc / 2 && graph->links[next / 2].ends[next % 2].hub == end.hub)
            walk(model, graph, from_host, next, path);
    }
}

/* In seconds for a gigabit. */
static double solve(const fabric *graph)
{
    Clp_Simplex *model = Clp_newModel();
    int sets = 1 << graph->host_count;
    column time = {.count = graph->link_count};

    Clp_setLogLevel(model, 0);
    for (int row = 0; row < sets + graph->link_count; row++) {
        double most = row && row < sets ? __builtin_popcount((unsigned)row) - 1 : 0;

        Clp_addRows(model, 1, &(double){row == sets - 1 ? most : -DBL_MAX}, &most,
                    (CoinBigIndex[]){0, 0}, time.rows, time.ones);
    }
    for (int link = 0; link < graph->link_count; link++) {
        time.rows[link] = sets + link;
        time.ones[link] = -graph->links[link].rate_bps / 1e9;
    }
    Clp_addColumns(model, 1, &(double){0}, &(double){DBL_MAX}, &(double){1},
                   (CoinBigIndex[]){0, time.count}, time.rows, time.ones);
    for (int nic = 0; nic < graph->nic_count; nic++) {
        if (graph->nics[nic].link != FABRIC_NONE)
            walk(model, graph, graph->nics[nic].host, nic_arc(graph, nic), (column){.count = 0});
    }
    Clp_initialSolve(model);
    assert_true(Clp_isProvenOptimal(model));

    double seconds = Clp_objectiveValue(model);
    Clp_deleteModel(model);
    return seconds;
}

TEST(the_optimum_lies_between_the_bound_and_the_plan)
{
    int solved = 0;

    for (int seed = first_seed; seed < first_seed + seed_count; seed++) {
        char text[64];
        ground on;

        place_random(seed, text, &on);
        if (on.size <= SOLVED_HOSTS_MAX) {
            outlook found = packed(&on, COLLECTIVE_ALLREDUCE);
            double optimum_s = solve(on.graph) * 8 * (double)((size_t)1 << 32) / 1e9;

            if (found.bound_s > 1.00001 * optimum_s || found.seconds < 0.99999 * optimum_s)
                fail_msg("%s: bound %g, optimum %g, plan %g", text, found.bound_s, optimum_s,
                         found.seconds);
            solved++;
        }
        ground_free(&on);
    }
    assert_true(solved >= seed_count / 4);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allreduce_is_right_and_near_its_bound),
        cmocka_unit_test(allgather_and_reduce_scatter_are_too),
        cmocka_unit_test(broadcast_and_reduce_are_too),
        cmocka_unit_test(the_optimum_lies_between_the_bound_and_the_plan),
    };

    if (argc > 1) {
        first_seed = (int)strtol(argv[1], NULL, 10);
        seed_count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
