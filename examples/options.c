#include "options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trainer.h"

static const options defaults = {.folder = "/usr/share/datasets/fashion-mnist",
                                 .epochs = 5,
                                 .batch = 256,
                                 .sync = &sync_allreduce,
                                 .period = 8,
                                 .subset = 4,
                                 .slowdown = 1};

/* The letters from A on stand for options that have no short form. */
static const struct option known[] = {
    {"data", required_argument, NULL, 'd'},
    {"epochs", required_argument, NULL, 'e'},
    {"batch", required_argument, NULL, 'b'},
    {"least-accuracy", required_argument, NULL, 'a'},
    {"sync", required_argument, NULL, 's'},
    {"help", no_argument, NULL, 'h'},
    {"steps", required_argument, NULL, 'N'},
    {"rate", required_argument, NULL, 'R'},
    {"seed", required_argument, NULL, 'S'},
    {"period", required_argument, NULL, 'P'},
    {"subset", required_argument, NULL, 'G'},
    {"overlap", no_argument, NULL, 'O'},
    {"seconds", required_argument, NULL, 'T'},
    {"step-ms", required_argument, NULL, 'M'},
    {"slowdown", required_argument, NULL, 'W'},
    {"record", required_argument, NULL, 'C'},
    {NULL, 0, NULL, 0},
};

static void print_help(void)
{
    printf(
        "Usage: plait run -n RANKS train [OPTION]...\n"
        "Trains a classifier of Fashion-MNIST or MNIST, sharing each batch among the ranks.\n"
        "With PLAIT_ELASTIC=1 it goes on when ranks die, and lets in those with PLAIT_JOIN.\n\n"
        "  -d, --data FOLDER             holds the four MNIST files, gzipped or not\n"
        "                                (%s)\n"
        "  -e, --epochs N                passes over the training images (%d)\n"
        "      --steps N                 the length of the run, in place of --epochs\n"
        "  -b, --batch N                 images in a step, over all ranks (%d)\n"
        "      --rate RATE               the first learning rate; it falls evenly to zero\n"
        "                                (0.1, and less for a batch below 256)\n"
        "      --seed N                  of the first weights, and of all orders (0)\n"
        "  -a, --least-accuracy PERCENT  fail if the test accuracy ends below this (%g)\n"
        "  -h, --help                    show this text\n\n"
        "  -s, --sync WAY                allreduce (the default), server or periodic;\n"
        "                                or a mode of Wildfire: ready, grid or random\n"
        "      --period N                periodic and Wildfire: steps between averages (%d)\n"
        "      --subset N                Wildfire: learners in a subset (%d)\n"
        "      --overlap                 Wildfire: go on training during a round\n"
        "      --seconds TIME            Wildfire: each learner stops by then\n\n"
        "      --step-ms TIME            pad each step's computing to this, by sleeping\n"
        "      --slowdown FACTOR         pad the last rank's to so many times that\n"
        "      --record N                copy rank 0's weights every N steps, and test the\n"
        "                                copies after the run\n\n"
        "Exits with 1 on a failure, or if the ranks' weights differ; with 2 on a wrong option.\n",
        defaults.folder, defaults.epochs, defaults.batch, defaults.least_accuracy_percent,
        defaults.period, defaults.subset);
}

static int parse_count(const char *name, const char *text, int least, int most)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < least || value > most)
        errx(2, "%s is \"%s\"; give a whole number from %d to %d", name, text, least, most);
    return (int)value;
}

static double parse_number(const char *name, const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || *end || !(value >= least && value <= most))
        errx(2, "%s is \"%s\"; give a number from %g to %g", name, text, least, most);
    return value;
}

static void parse_sync(const char *text, options *chosen)
{
    static const struct {
        const char *name;
        const sync_method *sync;
        plait_wildfire_mode mode;
    } ways[] = {
        {.name = "allreduce", .sync = &sync_allreduce},
        {.name = "server", .sync = &sync_server},
        {.name = "periodic", .sync = &sync_periodic},
        {"ready", &sync_wildfire, PLAIT_WILDFIRE_READY},
        {"grid", &sync_wildfire, PLAIT_WILDFIRE_GRID},
        {"random", &sync_wildfire, PLAIT_WILDFIRE_RANDOM},
    };

    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(text, ways[i].name) == 0) {
            chosen->sync = ways[i].sync;
            chosen->mode = ways[i].mode;
            return;
        }
    }
    errx(2, "--sync is \"%s\"; give allreduce, server, periodic, ready, grid or random", text);
}

static void parse_option(int letter, const char *text, options *chosen)
{
    switch (letter) {
    case 'd':
        chosen->folder = text;
        break;
    case 'e':
        chosen->epochs = parse_count("--epochs", text, 1, 10000);
        break;
    case 'N':
        chosen->steps = parse_count("--steps", text, 1, 100000000);
        break;
    case 'b':
        chosen->batch = parse_count("--batch", text, 1, 65536);
        break;
    case 'R':
        chosen->rate = parse_number("--rate", text, 1e-6, 10);
        break;
    case 'S':
        chosen->seed = parse_count("--seed", text, 0, 65535);
        break;
    case 'a':
        chosen->least_accuracy_percent = parse_number("--least-accuracy", text, 0, 100);
        break;
    case 's':
        parse_sync(text, chosen);
        break;
    case 'P':
        chosen->period = parse_count("--period", text, 1, 1000000);
        break;
    case 'G':
        chosen->subset = parse_count("--subset", text, 2, 1024);
        break;
    case 'O':
        chosen->overlap = true;
        break;
    case 'T':
        chosen->limit_s = parse_number("--seconds", text, 0.001, 1e6);
        break;
    case 'M':
        chosen->step_ms = parse_number("--step-ms", text, 0.001, 1e6);
        break;
    case 'W':
        chosen->slowdown = parse_number("--slowdown", text, 1, 1000);
        break;
    case 'C':
        chosen->record_steps = parse_count("--record", text, 1, 1000000);
        break;
    case 'h':
        print_help();
        exit(0);
    default:
        errx(2, "see --help for the options");
    }
}

options options_parse(int argc, char **argv)
{
    options chosen = defaults;

    for (int letter; (letter = getopt_long(argc, argv, "d:e:b:a:s:h", known, NULL)) != -1;)
        parse_option(letter, optarg, &chosen);
    if (optind < argc)
        errx(2, "\"%s\" is not an option; see --help", argv[optind]);
    if (chosen.slowdown > 1 && chosen.step_ms == 0)
        errx(2, "--slowdown multiplies --step-ms; give that too");
    if (chosen.sync != &sync_wildfire && (chosen.overlap || chosen.limit_s > 0))
        errx(2, "%s is for Wildfire; give --sync ready, grid or random",
             chosen.overlap ? "--overlap" : "--seconds");
    return chosen;
}
