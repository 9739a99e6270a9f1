/* Tells a generator from a file's path, and reads either. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/spelling.h"
#include "base/units.h"
#include "fabric/document.h"
#include "fabric/file.h"
#include "fabric/generator.h"

enum {
    ANY = RECIPE_ITEMS_MAX,
    ONE_OR_EACH = 0, /* one rate, or one for each size */
};

typedef struct generator {
    const char *name, *form, *example, *meaning;
    void (*generate)(sketch *out, const recipe *given);
    int sizes_least, sizes_most, smallest_size, rates_most;
} generator;

static const generator generators[] = {
    {"rails", "HOSTS@RATE,...", "9@200Mbit,200Mbit", "a switch for each rate", generate_rails, 1, 1,
     1, ANY},
    {"bcube", "AxB...@RATE[,...]", "3x3@200Mbit", "hosts a switch, level by level", generate_bcube,
     1, ANY, 2, ONE_OR_EACH},
    {"torus", "AxB...@RATE[,...]", "3x3@200Mbit,100Mbit", "rings of cables, by dimension",
     generate_torus, 1, ANY, 2, ONE_OR_EACH},
    {"ring", "HOSTS@RATE", "4@200Mbit", "a cable to each neighbour", generate_torus, 1, 1, 2, 1},
    {"leafspine", "LEAVESxSPINESxHOSTS@RATE[,UPLINK]", "4x2x8@25Gbit,100Gbit", "HOSTS on each leaf",
     generate_leafspine, 3, 3, 1, 2},
    {"fattree", "K@RATE", "4@25Gbit", "switches of K ports", generate_fattree, 1, 1, 2, 1},
    {"dragonfly", "GROUPSxSWITCHESxHOSTS@RATE[,LOCAL[,GLOBAL]]", "5x4x2@25Gbit",
     "HOSTS on each switch", generate_dragonfly, 3, 3, 1, 3},
    {"random", "SEED[xHOSTS]@RATE,...", "1@100Mbit,200Mbit,400Mbit",
     "irregular, with cables and switches", generate_random, 1, 2, 0, ANY},
};

void fabric_print_generators(FILE *to)
{
    for (const generator *it = generators; it < generators + COUNT_OF(generators); it++)
        fprintf(to, "  %s:%-*s  %s\n", it->name, 38 - (int)strlen(it->name), it->form, it->meaning);
}

static plait_status parse_sizes(const generator *kind, char *text, recipe *out, fault *why)
{
    while (text) {
        int64_t size = 0;

        if (out->size_count == kind->sizes_most)
            return refuse(why, "it has too many numbers");
        if (parse_integer(strsep(&text, "xX"), kind->smallest_size,
                          kind->smallest_size ? FABRIC_HOSTS_MAX : INT_MAX, &size, why))
            return PLAIT_ERROR_ARGUMENT;
        out->sizes[out->size_count++] = (int)size;
    }
    return out->size_count < kind->sizes_least ? refuse(why, "it has too few numbers") : PLAIT_OK;
}

static plait_status parse_rates(const generator *kind, char *text, recipe *out, fault *why)
{
    int most = kind->rates_most == ONE_OR_EACH ? out->size_count : kind->rates_most;

    if (!text)
        return refuse(why, "it has no rate");
    while (text) {
        if (out->rate_count == most)
            return refuse(why, "it takes at most %d rate%s", most, most == 1 ? "" : "s");
        if (parse_rate(strsep(&text, ","), &out->rates_bps[out->rate_count++], why))
            return PLAIT_ERROR_ARGUMENT;
    }
    if (kind->rates_most == ONE_OR_EACH && out->rate_count > 1 && out->rate_count < most)
        return refuse(why, "it takes one rate, or %d", most);
    for (int i = out->rate_count; i < RECIPE_ITEMS_MAX; i++)
        out->rates_bps[i] = out->rates_bps[i - 1];
    return PLAIT_OK;
}

static plait_status parse_recipe(const generator *kind, const char *text, recipe *out, fault *why)
{
    char *copy = strdup(text), *rest = copy;

    if (!copy)
        return fault_no_memory(why);

    plait_status status = parse_sizes(kind, strsep(&rest, "@"), out, why);
    if (!status)
        status = parse_rates(kind, rest, out, why);
    if (status)
        fault_append(why, " (the form is %s:%s, as in %s:%s)", kind->name, kind->form, kind->name,
                     kind->example);
    free(copy);
    return status;
}

static plait_status generate(const generator *kind, const char *text, fabric **out, fault *why)
{
    recipe given = {0};
    sketch made = {.why = why, .status = parse_recipe(kind, strchr(text, ':') + 1, &given, why)};

    if (!made.status)
        made.status = fabric_create(&made.graph, why);
    if (!made.status) {
        kind->generate(&made, &given);
        sketch_finish(&made);
    }
    if (made.status) {
        fabric_free(made.graph);
        return fault_set(why, made.status, "%s: %s", shown_text(text), why->text);
    }
    *out = made.graph;
    return PLAIT_OK;
}

/* For a text that is no file, and may have been meant as a generator. */
static plait_status refuse_missing(const char *text, fault *why)
{
    const char *names[COUNT_OF(generators)];
    size_t length = strcspn(text, ":/");
    char word[FABRIC_NAME_MAX];

    for (size_t i = 0; i < COUNT_OF(generators); i++)
        names[i] = generators[i].name;
    snprintf(word, sizeof word, "%.*s", (int)length, text);

    const char *nearest =
        text[length] == '/' ? NULL : spelling_nearest(word, names, COUNT_OF(names));
    if (!nearest && text[length] != ':')
        return refuse(why, "there is no file \"%.256s\"", text);
    fault_write(why, PLAIT_ERROR_ARGUMENT, "%s is neither a file nor a generator",
                shown_text(text));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!nearest)
            fault_append(why, "%s %s", i ? "," : "; the generators are", names[i]);
        else if (nearest == names[i])
            fault_append(why, "; did you mean %s:%s?", nearest,
                         text[length] ? shown_text(text + length + 1) : generators[i].example);
    }
    return PLAIT_ERROR_ARGUMENT;
}

/* The file may be a pipe, so its size is not asked for. Reading stops just past the limit. */
static plait_status load_stream(const char *path, FILE *from, fabric **out, fault *why)
{
    size_t size = 0, room = 0;
    char *bytes = NULL;

    while (size == room && size <= DOCUMENT_BYTES_MAX) {
        room = MIN(MAX(2 * room, 64 * KIB), DOCUMENT_BYTES_MAX + 1);

        char *larger = realloc(bytes, room);
        if (!larger) {
            free(bytes);
            return fault_no_memory(why);
        }
        bytes = larger;
        size += fread(bytes + size, 1, room - size, from);
    }

    plait_status status = ferror(from) ? refuse(why, "%.256s: %s", path, errno_text(errno))
                                       : fabric_parse(path, bytes, size, out, why);
    free(bytes);
    return status;
}

static plait_status load_file(const char *path, fabric **out, fault *why)
{
    FILE *from = fopen(path, "rbe");

    if (!from)
        return errno == ENOENT ? refuse_missing(path, why)
                               : refuse(why, "%.256s: %s", path, errno_text(errno));

    plait_status status = load_stream(path, from, out, why);
    fclose(from);
    return status;
}

plait_status fabric_load(const char *text, fabric **out, fault *why)
{
    size_t length = strcspn(text, ":");

    for (const generator *it = generators; it < generators + COUNT_OF(generators); it++)
        if (text[length] && length == strlen(it->name) && !strncasecmp(text, it->name, length))
            return generate(it, text, out, why);
    return load_file(text, out, why);
}
