#include "cli/report/folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/limits.h"
#include "cli/report/text.h"

enum {
    JOBS_LISTED = 6
};

static const char *const skip_texts[SKIP_CAUSES] = {
    [SKIP_FOREIGN] = "with no rank's trace in it",
    [SKIP_UNREADABLE] = "that cannot be read",
    [SKIP_VERSION] = "of another version of the format, which needs the plait that wrote it",
    [SKIP_COPY] = "with a rank that another file has too",
};

/* Gives no head for what is not a trace. A pipe or a device might never end, and is not opened. */
static plait_status open_trace(const char *path, reader *trace, const json **head, fault *why)
{
    struct stat kind;

    *head = NULL;
    if (stat(path, &kind) == 0 && !S_ISREG(kind.st_mode))
        return PLAIT_OK;

    FILE *from = fopen(path, "re");
    if (!from)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "%s", errno_text(errno));

    plait_status status = reader_start(trace, from, head, why);
    if (!*head)
        fclose(from);
    return status;
}

static void skip(folder *self, skip_cause cause, const char *path, const char *detail)
{
    char name[NAME_BYTES];

    if (!self->skipped[cause].count++)
        snprintf(self->skipped[cause].example, SENTENCE_BYTES, "%s%s%.100s",
                 tame_text_in(strrchr(path, '/') + 1, name, sizeof name), *detail ? ": " : "",
                 detail);
}

static plait_status add_file(folder *self, const char *path, const json *args, fault *why)
{
    trace_file added = {.rank = value_index(value_at(args, "rank"), RANKS_MAX - 1, -1),
                        .unix_us = amount_at(args, "unix_us")};

    tame_text_in(text_at(args, "job"), added.job, sizeof added.job);
    if (amount_at(args, "version") != TRACE_VERSION_READ) {
        skip(self, SKIP_VERSION, path, "");
        return PLAIT_OK;
    }
    if (added.rank < 0 || !*added.job) {
        skip(self, SKIP_FOREIGN, path, "");
        return PLAIT_OK;
    }
    if (self->file_count == FOLDER_TRACES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the folder has more than %d traces; move one job's into another",
                         FOLDER_TRACES_MAX);

    trace_file *files = array_with_room(self->files, self->file_count, sizeof *files);
    if (files)
        self->files = files;
    if (!files || !(added.path = strdup(path)))
        return fault_no_memory(why);
    files[self->file_count++] = added;
    return PLAIT_OK;
}

static plait_status look_at(folder *self, const char *path, reader *trace, fault *why)
{
    const json *head = NULL;
    plait_status status = open_trace(path, trace, &head, why);

    if (status == PLAIT_ERROR_MEMORY)
        return status;
    if (!head) {
        skip(self, status ? SKIP_UNREADABLE : SKIP_FOREIGN, path, status ? why->text : "");
        return PLAIT_OK;
    }
    fclose(trace->from);
    return add_file(self, path, value_at(head, "args"), why);
}

static plait_status list_files(folder *self, const char *path, fault *why)
{
    DIR *listing = opendir(path);
    plait_status status = PLAIT_OK;
    reader trace = {0};

    if (!listing)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s: %s; name the folder that PLAIT_TRACE named", tame_text(path),
                         errno_text(errno));
    for (const struct dirent *entry; !status && (entry = readdir(listing));) {
        const char *ending = strrchr(entry->d_name, '.');
        char file[PATH_MAX + NAME_MAX + 2];

        snprintf(file, sizeof file, "%s/%s", path, entry->d_name);
        if (ending && strcmp(ending, ".json") == 0)
            status = look_at(self, file, &trace, why);
    }
    reader_clear(&trace);
    closedir(listing);
    return status;
}

static int by_job_and_rank(const void *first, const void *second)
{
    const trace_file *a = first, *b = second;
    int order = strcmp(a->job, b->job);

    if (order || a->rank != b->rank)
        return order ? order : a->rank - b->rank;
    /* A copy's name is mostly the longer. */
    order = (int)strlen(a->path) - (int)strlen(b->path);
    return order ? order : strcmp(a->path, b->path);
}

static void drop_copies(folder *self)
{
    int kept = 1;

    for (int i = 1; i < self->file_count; i++) {
        const trace_file *last = &self->files[kept - 1];

        if (self->files[i].rank == last->rank && strcmp(self->files[i].job, last->job) == 0) {
            skip(self, SKIP_COPY, self->files[i].path, "");
            free(self->files[i].path);
        } else {
            self->files[kept++] = self->files[i];
        }
    }
    self->file_count = kept;
}

static int next_job(const folder *self, int first)
{
    int next = first;

    while (next < self->file_count && !strcmp(self->files[next].job, self->files[first].job))
        next++;
    return next;
}

/* All but the one that starts at that place. */
static void list_jobs(const folder *self, int but, char *paragraph)
{
    int listed = 0;

    for (int at = 0; at < self->file_count; at = next_job(self, at))
        if (at != but && listed++ < JOBS_LISTED)
            say(paragraph, "%s%s of %s", listed > 1 ? ", " : "", self->files[at].job,
                date_text(self->files[at].unix_us));
    if (listed > JOBS_LISTED)
        say(paragraph, " and %d more", listed - JOBS_LISTED);
}

static plait_status choose_job(folder *self, const char *job, fault *why)
{
    char jobs[PARAGRAPH_BYTES] = "";
    int fitting = 0;

    for (int at = 0; at < self->file_count; at = next_job(self, at)) {
        if (job && !starts_with(self->files[at].job, job))
            continue;
        if (!fitting++ || self->files[at].unix_us > self->files[self->first].unix_us)
            self->first = at;
    }
    self->count = next_job(self, self->first) - self->first;
    if (!job || fitting == 1)
        return PLAIT_OK;
    list_jobs(self, -1, jobs);
    return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s job's name starts with \"%s\"; there are %s",
                     fitting ? "more than one" : "no", tame_text(job), jobs);
}

static plait_status refuse_empty(const folder *self, const char *path, fault *why)
{
    fault_write(why, PLAIT_ERROR_ARGUMENT, "%s holds no traces that this plait reads",
                tame_text(path));
    for (int cause = SKIP_CAUSES - 1; cause >= 0; cause--)
        if (self->skipped[cause].count)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s; there is a file %s (%s)", why->text,
                             skip_texts[cause], self->skipped[cause].example);
    fault_append(why, "; run the job with PLAIT_TRACE set to that folder");
    return PLAIT_ERROR_ARGUMENT;
}

plait_status folder_survey(const char *path, const char *job, folder *out, fault *why)
{
    folder made = {0};
    plait_status status = list_files(&made, path, why);

    if (!status && !made.file_count) {
        status = refuse_empty(&made, path, why);
    } else if (!status) {
        qsort(made.files, (size_t)made.file_count, sizeof *made.files, by_job_and_rank);
        drop_copies(&made);
        status = choose_job(&made, job, why);
    }
    if (status)
        folder_clear(&made);
    else
        *out = made;
    return status;
}

void folder_clear(folder *self)
{
    for (int i = 0; i < self->file_count; i++)
        free(self->files[i].path);
    free(self->files);
    *self = (folder){0};
}

void folder_add_notes(const folder *self, verdict *out)
{
    char jobs[PARAGRAPH_BYTES] = "";

    list_jobs(self, self->first, jobs);
    if (*jobs)
        verdict_note(out, "The folder also holds other jobs, which --job chooses: %s.", jobs);
    for (int cause = 0; cause < SKIP_CAUSES; cause++)
        if (self->skipped[cause].count)
            verdict_note(out, "Skipped %d file%s%s %s (%s%s).", self->skipped[cause].count,
                         plural(self->skipped[cause].count),
                         self->skipped[cause].count > 1 ? ", each one" : "", skip_texts[cause],
                         self->skipped[cause].count > 1 ? "such as " : "",
                         self->skipped[cause].example);
}

bool folder_holds(const folder *self, const char *path)
{
    struct stat wanted, found;

    if (stat(path, &wanted) != 0)
        return false;
    for (int i = 0; i < self->file_count; i++)
        if (stat(self->files[i].path, &found) == 0 && found.st_ino == wanted.st_ino &&
            found.st_dev == wanted.st_dev)
            return true;
    return false;
}

plait_status folder_visit(const folder *self, trace_visitor *visit, void *context, fault *why)
{
    plait_status status = PLAIT_OK;
    reader trace = {0};

    for (int i = 0; !status && i < self->count; i++) {
        const trace_file *file = &self->files[self->first + i];
        const json *head = NULL;

        status = open_trace(file->path, &trace, &head, why);
        if (!status && (!head || amount_at(value_at(head, "args"), "rank") != file->rank))
            status = fault_set(why, PLAIT_ERROR_SYSTEM, "it has been replaced meanwhile");
        if (!status)
            status = visit(context, &trace, head, why);
        if (head)
            fclose(trace.from);
        if (status)
            fault_write(why, status, "%s: %s", tame_text(file->path), why->text);
    }
    reader_clear(&trace);
    return status;
}

static plait_status read_file(void *out, reader *trace, const json *head, fault *why)
{
    return story_read(out, trace, head, why);
}

plait_status folder_read(const folder *self, story *out, fault *why)
{
    plait_status status = folder_visit(self, read_file, out, why);

    return status ? status : story_finish(out, why);
}
