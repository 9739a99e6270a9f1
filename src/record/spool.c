#include "record/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "io/clock.h"
#include "io/thread.h"

/* What a rank that is killed may lose. */
static const int64_t gathering_ns = 100 * MILLISECOND_NS;
/* How often an exiting process tries a lock. */
static const int64_t retry_ns = MILLISECOND_NS;

/* Kept for vital lines, so that a flood of calls does not crowd out the fault that ends it. */
#define VITAL_BYTES (SPOOL_BYTES / 4)
/* So much is written without waiting for more, which leaves room for what comes meanwhile. */
#define HURRY_BYTES (SPOOL_BYTES / 4)

struct spool {
    list link;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *filling;
    size_t filled_bytes;
    uint64_t lost_count;
    int open_error;
    bool has_opened, is_writing, is_hurried, is_closing, has_ended;
    bool is_abandoned; /* so the thread frees it */

    /* The thread's own. */
    logger log;
    char path[PATH_MAX];
    char *first, *draining;
    size_t first_bytes;
    int fd;
    off_t file_bytes;
    bool has_warned;
};

/* Those that the exit of the process must drain. */
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static list open_spools = {&open_spools, &open_spools};

static void spool_free(spool *self)
{
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->first);
    free(self->draining);
    free(self->filling);
    free(self);
}

/* Returns whether there is time left. */
static bool await_change(spool *self, int64_t deadline_ns)
{
    struct timespec until = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};

    return pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until) !=
           ETIMEDOUT;
}

static void hurry(spool *self)
{
    self->is_hurried = true;
    pthread_cond_broadcast(&self->changed);
}

/* ---- The thread ---- */

static bool is_full(int error)
{
    return error == ENOSPC || error == EDQUOT;
}

static void warn(spool *self, int error)
{
    if (!self->has_warned)
        log_write(&self->log, LOG_WARN, "the trace %s loses events: %s", self->path,
                  errno_text(error));
    self->has_warned = true;
}

/* Gives 0 or an errno. */
static int create_file(spool *self)
{
    char folder[PATH_MAX];
    int error = 0;

    memcpy(folder, self->path, sizeof folder);
    for (char *end = folder; (end = strchr(end + 1, '/')); *end = '/') {
        *end = '\0';
        if (mkdir(folder, 0777) != 0 && errno != EEXIST && !error)
            error = errno;
    }
    self->fd = open(self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return self->fd >= 0 ? 0 : errno == ENOENT && error ? error : errno;
}

/* The file keeps whole lines, so that it can go on if the disk has room again. Returns how many
 * were lost. */
static uint64_t write_lines(spool *self, const char *lines, size_t bytes)
{
    size_t done = 0;
    uint64_t lost = 0;

    while (self->fd >= 0 && done < bytes) {
        ssize_t wrote =
            pwrite(self->fd, lines + done, bytes - done, self->file_bytes + (off_t)done);

        if (wrote <= 0) {
            warn(self, wrote ? errno : ENOSPC);
            break;
        }
        done += (size_t)wrote;
    }
    while (done && lines[done - 1] != '\n')
        done--;
    for (size_t i = done; i < bytes; i++)
        lost += lines[i] == '\n';
    self->file_bytes += (off_t)done;
    if (lost && self->fd >= 0 && ftruncate(self->fd, self->file_bytes) != 0)
        warn(self, errno);
    return lost;
}

/* Later lines mean nothing without the first. */
static void begin_file(spool *self)
{
    int error = create_file(self);

    pthread_mutex_lock(&self->lock);

    bool is_awaited = !self->has_opened;

    self->open_error = is_full(error) ? 0 : error;
    self->has_opened = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (error && (is_full(error) || !is_awaited))
        warn(self, error);
    if (write_lines(self, self->first, self->first_bytes) && self->fd >= 0) {
        close(self->fd);
        self->fd = -1;
    }
    free(self->first);
    self->first = NULL;
}

static void await_lines(spool *self)
{
    self->is_writing = false;
    pthread_cond_broadcast(&self->changed);
    while (!self->filled_bytes && !self->is_closing)
        pthread_cond_wait(&self->changed, &self->lock);

    int64_t deadline_ns = clock_now_ns() + gathering_ns;

    while (!self->is_hurried && !self->is_closing && await_change(self, deadline_ns))
        continue;
}

static void *run(void *argument)
{
    spool *self = argument;

    begin_file(self);
    pthread_mutex_lock(&self->lock);
    for (await_lines(self); self->filled_bytes; await_lines(self)) {
        char *lines = self->filling;
        size_t bytes = self->filled_bytes;

        self->filling = self->draining;
        self->draining = lines;
        self->filled_bytes = 0;
        self->is_hurried = false;
        self->is_writing = true;
        pthread_mutex_unlock(&self->lock);

        uint64_t lost = write_lines(self, lines, bytes);

        pthread_mutex_lock(&self->lock);
        self->lost_count += lost;
    }
    pthread_mutex_unlock(&self->lock);
    if (self->fd >= 0 && close(self->fd) != 0)
        warn(self, errno);
    pthread_mutex_lock(&self->lock);

    bool is_abandoned = self->is_abandoned;

    self->has_ended = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (is_abandoned)
        spool_free(self);
    return NULL;
}

/* ---- Exit ---- */

/* The thread that exits may hold the lock itself, if it does so from a signal handler. */
static bool lock_by(pthread_mutex_t *lock, int64_t deadline_ns)
{
    while (pthread_mutex_trylock(lock) != 0) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        usleep(retry_ns / MICROSECOND_NS);
    }
    return true;
}

/* A program that meets an error often exits at once, and that error is what the trace is for. */
static void drain_all(void)
{
    int64_t deadline_ns = clock_now_ns() + SPOOL_PATIENCE_NS;

    if (!lock_by(&open_lock, deadline_ns))
        return;
    list_each (each, &open_spools, spool, link) {
        if (!lock_by(&each->lock, deadline_ns))
            continue;
        hurry(each);
        while ((each->filled_bytes || each->is_writing) && await_change(each, deadline_ns))
            continue;
        pthread_mutex_unlock(&each->lock);
    }
    pthread_mutex_unlock(&open_lock);
}

/* A child of fork has none of their threads, and the lock may be taken. */
static void forget_all(void)
{
    pthread_mutex_init(&open_lock, NULL);
    list_init(&open_spools);
}

static void watch_for_exit(void)
{
    pthread_atfork(NULL, NULL, forget_all);
    (void)atexit(drain_all);
}

/* ---- Its owner ---- */

static plait_status await_opening(spool *self, fault *why)
{
    int64_t deadline_ns = clock_now_ns() + SPOOL_PATIENCE_NS;

    pthread_mutex_lock(&self->lock);
    while (!self->has_opened && await_change(self, deadline_ns))
        continue;

    int error = self->open_error;

    self->has_opened = true;
    pthread_mutex_unlock(&self->lock);
    return error ? fault_set(why, PLAIT_ERROR_SYSTEM, "%s cannot be made: %s", self->path,
                             errno_text(error))
                 : PLAIT_OK;
}

plait_status spool_open(const char *path, char *first, size_t first_bytes, logger log, spool **out,
                        fault *why)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    spool *self = malloc(sizeof *self);

    if (!self) {
        free(first);
        return fault_no_memory(why);
    }
    *self = (spool){.filling = malloc(SPOOL_BYTES),
                    .is_writing = true,
                    .log = log,
                    .first = first,
                    .draining = malloc(SPOOL_BYTES),
                    .first_bytes = first_bytes};
    snprintf(self->path, sizeof self->path, "%s", path);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);

    int error = self->filling && self->draining
                    ? thread_start("plait-trace", run, self, &self->thread)
                    : ENOMEM;

    if (error) {
        spool_free(self);
        return error == ENOMEM ? fault_no_memory(why)
                               : fault_set(why, PLAIT_ERROR_SYSTEM, "its thread cannot start: %s",
                                           errno_text(error));
    }
    pthread_once(&watching, watch_for_exit);
    pthread_mutex_lock(&open_lock);
    list_append(&open_spools, &self->link);
    pthread_mutex_unlock(&open_lock);
    if (await_opening(self, why)) {
        spool_close(self);
        return why->status;
    }
    *out = self;
    return PLAIT_OK;
}

void spool_close(spool *self)
{
    int64_t deadline_ns = clock_now_ns() + SPOOL_PATIENCE_NS;
    pthread_t thread = self->thread;

    pthread_mutex_lock(&open_lock);
    list_remove(&self->link);
    pthread_mutex_unlock(&open_lock);
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    hurry(self);
    while (!self->has_ended && await_change(self, deadline_ns))
        continue;

    bool is_abandoned = self->is_abandoned = !self->has_ended;

    pthread_mutex_unlock(&self->lock);
    if (is_abandoned) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, NULL);
    spool_free(self);
}

bool spool_put(spool *self, const char *line, size_t bytes, bool is_vital)
{
    pthread_mutex_lock(&self->lock);

    size_t before = self->filled_bytes;
    bool fits = before + bytes <= SPOOL_BYTES - (is_vital ? 0 : VITAL_BYTES);

    if (fits) {
        memcpy(self->filling + before, line, bytes);
        self->filled_bytes += bytes;
    }
    if (!self->is_hurried && (is_vital || self->filled_bytes >= HURRY_BYTES))
        hurry(self);
    else if (!before)
        pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return fits;
}

uint64_t spool_count_lost(spool *self)
{
    pthread_mutex_lock(&self->lock);

    uint64_t count = self->lost_count;

    pthread_mutex_unlock(&self->lock);
    return count;
}
