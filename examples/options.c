#include "options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const options defaults = {"/usr/share/datasets/fashion-mnist", 5, 256, 0};

static void print_help(void)
{
    printf(
        "Usage: plait run -n RANKS train [OPTION]...\n"
        "Trains a classifier of Fashion-MNIST or MNIST, sharing each batch among the ranks.\n"
        "With PLAIT_ELASTIC=1 it goes on when ranks die, and lets in those with PLAIT_JOIN.\n\n"
        "  -d, --data FOLDER             holds the four MNIST files, gzipped or not\n"
        "                                (%s)\n"
        "  -e, --epochs N                passes over the training images (%d)\n"
        "  -b, --batch N                 images in a step, over all ranks (%d)\n"
        "  -a, --least-accuracy PERCENT  fail if the test accuracy ends below this (%g)\n"
        "  -h, --help                    show this text\n\n"
        "Exits with 1 on a failure, or if the ranks' weights differ; with 2 on a wrong option.\n",
        defaults.folder, defaults.epochs, defaults.batch, defaults.least_accuracy_percent);
}

static int parse_count(const char *name, const char *text, int most)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (*end || value < 1 || value > most)
        errx(2, "%s is \"%s\"; give a whole number from 1 to %d", name, text, most);
    return (int)value;
}

static double parse_percent(const char *name, const char *text)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || *end || !(value >= 0 && value <= 100))
        errx(2, "%s is \"%s\"; give a percentage from 0 to 100, such as 86", name, text);
    return value;
}

options options_parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"data", required_argument, NULL, 'd'},  {"epochs", required_argument, NULL, 'e'},
        {"batch", required_argument, NULL, 'b'}, {"least-accuracy", required_argument, NULL, 'a'},
        {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0},
    };
    options chosen = defaults;

    for (int letter; (letter = getopt_long(argc, argv, "d:e:b:a:h", known, NULL)) != -1;) {
        switch (letter) {
        case 'd':
            chosen.folder = optarg;
            break;
        case 'e':
            chosen.epochs = parse_count("--epochs", optarg, 10000);
            break;
        case 'b':
            chosen.batch = parse_count("--batch", optarg, 65536);
            break;
        case 'a':
            chosen.least_accuracy_percent = parse_percent("--least-accuracy", optarg);
            break;
        case 'h':
            print_help();
            exit(0);
        default:
            errx(2, "see --help for the options");
        }
    }
    if (optind < argc)
        errx(2, "\"%s\" is not an option; see --help", argv[optind]);
    return chosen;
}
