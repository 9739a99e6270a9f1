#include "cli/launch/crew.h"

#include <string.h>

#include "cli/launch/descendants.h"
#include "cli/launch/spawn.h"
#include "io/clock.h"

int crew_start(crew *self, int count, fault *why)
{
    int first = self->started;
    int status = spawn_ranks(self->job, self->output, self->mask, first, count, self->pids, why);

    self->started += count;
    for (int rank = first; rank < self->started; rank++)
        self->running += self->pids[rank] != 0;
    relay_close_rank_writers(self->output, self->started);
    return status;
}

void crew_signal(const crew *self, int first, int number)
{
    for (int rank = first; rank < self->started; rank++)
        if (self->pids[rank])
            kill(self->pids[rank], number);
}

int crew_strike_off(crew *self, pid_t pid)
{
    for (int rank = 0; rank < self->started; rank++) {
        if (self->pids[rank] == pid) {
            self->pids[rank] = 0;
            self->running--;
            return rank;
        }
    }
    return -1;
}

/* With their descendants, as the command may be a script around the real program. */
static void signal_families(crew *self, const bool *chosen, int number)
{
    pid_t heads[LAUNCH_RANKS_MAX];
    int count = 0;

    for (int rank = 0; rank < self->started; rank++) {
        if (!chosen[rank] || !self->pids[rank])
            continue;
        heads[count++] = self->pids[rank];
        self->frozen[rank] = number == SIGSTOP;
        self->struck[rank] |= number != SIGCONT;
    }
    descendants_signal_families(heads, count, number);
}

static plait_status signal_listed(crew *self, const event *due, deed *done, fault *why)
{
    static const struct {
        int number;
        const char *past;
    } effects[] = {
        [ACTION_KILL] = {SIGKILL, "killed"},
        [ACTION_FREEZE] = {SIGSTOP, "froze"},
        [ACTION_THAW] = {SIGCONT, "thawed"},
    };
    bool chosen[LAUNCH_RANKS_MAX] = {0};

    if (event_ranks(due, LAUNCH_RANKS_MAX, chosen, why))
        return why->status;
    fault_append(&done->words, "%s rank%s %s", effects[due->action].past,
                 strchr(due->what, ',') ? "s" : "", due->what);
    for (int rank = 0; rank < LAUNCH_RANKS_MAX; rank++)
        if (chosen[rank] && !self->pids[rank])
            fault_append(&done->words, ", but rank %d is not running", rank);
    signal_families(self, chosen, effects[due->action].number);
    return PLAIT_OK;
}

static plait_status bring_about(crew *self, const event *due, deed *done, fault *why)
{
    const launch *job = self->job;

    if (due->action < ACTION_JOIN)
        return signal_listed(self, due, done, why);
    if (due->action == ACTION_JOIN)
        fault_append(&done->words, "started rank %d", self->started);
    if (job->act && job->act(job->context, due, done, why))
        return why->status;
    for (int rank = 0; rank < self->started; rank++)
        self->struck[rank] |= done->cut_off[rank];
    if (due->action == ACTION_CRASH)
        signal_families(self, done->cut_off, SIGKILL);
    return due->action == ACTION_JOIN && crew_start(self, 1, why) ? why->status : PLAIT_OK;
}

plait_status crew_undergo(crew *self, event *due, fault *why)
{
    int64_t began_ns = clock_now_ns();
    deed done = {0};

    due->done = true;
    if (bring_about(self, due, &done, why))
        return why->status;
    event_announce(due, self->job->program, done.words.text, began_ns,
                   relay_message_writer(self->output));
    return PLAIT_OK;
}

void crew_end_frozen(crew *self)
{
    bool chosen[LAUNCH_RANKS_MAX] = {0};

    for (int rank = 0; rank < self->started; rank++) {
        chosen[rank] = self->pids[rank] != 0;
        if (chosen[rank] && !self->frozen[rank])
            return;
    }
    if (self->running && !timetable_awaits(self->job->events, ACTION_THAW))
        signal_families(self, chosen, SIGKILL);
}
