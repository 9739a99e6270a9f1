/* usage: PROGRAM FOLDER PART... */
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "program.h"

static const struct {
    const char *name;
    void (*run)(void);
} parts[] = {
    {"moves", run_moves},
    {"oddities", run_oddities},
    {"aliases", run_aliases},
    {"reductions", run_reductions},
    {"wide_reductions", run_wide_reductions},
    {"communicators", run_communicators},
    {"disorder", run_disorder},
    {"threads", run_threads},
    {"pending", run_pending},
    {"busy", run_busy},
    {"foreign", run_foreign},
    {"invalid", run_invalid},
    {"spawn", run_spawn},
    {"session", run_session},
    {"mismatch", run_mismatch},
    {"caught_mismatch", run_caught_mismatch},
    {"late", run_late},
};

int world_rank, world_size;
char **command_line;
void *const in_place = MPI_IN_PLACE; /* NOLINT(performance-no-int-to-ptr): it is a cast integer */

static FILE *notes;
static atomic_int call_count;

void require(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: rank %d: %s is false\n", file, line, world_rank, text);
    exit(EXIT_FAILURE);
}

int counted(int code)
{
    call_count++;
    return code;
}

void note(const void *bytes, size_t size, const char *format, ...)
{
    uint64_t digest = 1, word = 0;
    va_list arguments;

    for (size_t i = 0; i < size; i += sizeof word) {
        if (size - i >= sizeof word)
            memcpy(&word, (const char *)bytes + i, sizeof word);
        else
            memcpy(&word, (const char *)bytes + i, size - i);
        digest = (digest ^ word ^ digest >> 29) * 0x9e3779b97f4a7c15;
    }
    va_start(arguments, format);
    vfprintf(notes, format, arguments);
    va_end(arguments);
    fprintf(notes, ": %016" PRIx64 "\n", digest);
}

static void open_notes(const char *folder)
{
    char path[4096];
    MPI_Comm parent;

    MPI_Comm_get_parent(&parent);
    snprintf(path, sizeof path, "%s/%s%d", folder, parent == MPI_COMM_NULL ? "" : "child",
             world_rank);
    notes = fopen(path, "w");
    REQUIRE(notes != NULL);
}

int main(int argc, char **argv)
{
    int provided = 0;

    REQUIRE(argc > 2);
    command_line = argv;
    REQUIRE(chdir(argv[1]) == 0); /* the preload must find its build even so */
    if (strcmp(argv[2], "threads") == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &world_rank);
    MPI_Comm_size(WORLD, &world_size);
    REQUIRE(world_size <= RANKS_MAX);
    open_notes(argv[1]);
    for (char **name = argv + 2; *name; name++) {
        int part = 0;

        while (part < COUNT_OF(parts) - 1 && strcmp(parts[part].name, *name) != 0)
            part++;
        REQUIRE(strcmp(parts[part].name, *name) == 0);
        parts[part].run();
    }
    MPI_Finalize();
    fprintf(notes, "%d calls\n", call_count);
    return fclose(notes) != 0;
}
