#include "cli/launch/keeper.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launch/descendants.h"
#include "cli/launch/spawn.h"
#include "io/clock.h"

/* Lets a rank's helpers, such as the tee behind its output, end by themselves after it. */
#define LINGER_NS (200 * MILLISECOND_NS)

enum {
    /* In an order, beside the signal's number: the ranks have had that signal already. */
    ORDER_DELIVERED = 1 << 8,
};

typedef struct keeper {
    const launch *job;
    int messages; /* reaches stderr through the relay, so that it cuts into no line */
    pid_t pids[LAUNCH_RANKS_MAX]; /* 0 once a rank has ended */
    int running;
    int exit_status;
    int stop_signal;         /* the first that was passed on, or 0 */
    int64_t terminate_at_ns; /* these two only ever come closer, until they are acted on */
    int64_t kill_at_ns;
    int64_t started_ns, tend_at_ns;
} keeper;

static void PRINTF_LIKE(2) say(const keeper *self, const char *format, ...)
{
    char text[FAULT_TEXT_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(self->messages, "%s: %s\n", self->job->program, text);
}

static void bring_forward(int64_t *deadline_ns, int64_t delay_ns)
{
    int64_t at_ns = clock_now_ns() + delay_ns;

    *deadline_ns = MIN(*deadline_ns, at_ns);
}

static void signal_ranks(const keeper *self, int number)
{
    for (int rank = 0; rank < self->job->ranks; rank++)
        if (self->pids[rank])
            kill(self->pids[rank], number);
}

static void announce(const keeper *self, const char *signal_name)
{
    if (self->running)
        say(self, "sending %s to %d rank%s still running", signal_name, self->running,
            self->running == 1 ? "" : "s");
}

static void judge_failure(keeper *self, int rank, int ending)
{
    int number = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;

    self->exit_status = number ? EXIT_SIGNAL_BASE + number : WEXITSTATUS(ending);
    if (!self->stop_signal)
        bring_forward(&self->terminate_at_ns, self->job->grace_ns);

    /* Like a shell, say nothing of the user's own signal, or of a reader that has seen enough. */
    if (!number)
        say(self, "rank %d exited with status %d", rank, self->exit_status);
    else if (number != self->stop_signal && number != SIGPIPE)
        say(self, "rank %d was killed by signal %d (%s)", rank, number, strsignal(number));
}

static bool reap(keeper *self, pid_t which)
{
    int ending = 0;
    pid_t pid = waitpid(which, &ending, WNOHANG);

    for (int rank = 0; pid > 0 && rank < self->job->ranks; rank++) {
        if (self->pids[rank] != pid)
            continue;
        self->pids[rank] = 0;
        if (ending && !self->exit_status)
            judge_failure(self, rank, ending);
        if (--self->running == 0)
            bring_forward(&self->terminate_at_ns, MIN(LINGER_NS, self->job->grace_ns));
    }
    return pid > 0;
}

static void obey(keeper *self, int order)
{
    int number = order & ~ORDER_DELIVERED;

    if (!(order & ORDER_DELIVERED))
        signal_ranks(self, number);
    if (signal_stops_job(number) && !self->stop_signal) {
        self->stop_signal = number;
        bring_forward(&self->kill_at_ns, self->job->grace_ns);
    }
}

static void terminate(keeper *self)
{
    announce(self, "SIGTERM");
    descendants_signal(SIGTERM);
    descendants_signal(SIGCONT); /* a suspended process cannot act on it */
    self->terminate_at_ns = FOREVER_NS;
    bring_forward(&self->kill_at_ns, self->job->grace_ns);
}

static void tend(keeper *self)
{
    const launch *job = self->job;
    int64_t next_ns = FOREVER_NS;
    fault why;

    if (job->tend && self->running &&
        job->tend(job->context, clock_now_ns() - self->started_ns, self->messages, &next_ns,
                  &why)) {
        say(self, "%s", why.text);
        if (!self->exit_status)
            self->exit_status = EXIT_FAILURE;
        bring_forward(&self->terminate_at_ns, 0);
    }
    self->tend_at_ns = self->started_ns + next_ns;
}

static void await_event(keeper *self)
{
    int64_t deadline_ns = MIN(self->tend_at_ns, MIN(self->terminate_at_ns, self->kill_at_ns));
    int wait_ms = clock_wait_ms(clock_now_ns(), deadline_ns);
    struct timespec timeout = {wait_ms / 1000, wait_ms % 1000 * MILLISECOND_NS};
    sigset_t awaited;
    siginfo_t info;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, KEEPER_SIGNAL);
    int number = sigtimedwait(&awaited, &info, &timeout);

    if (number == KEEPER_SIGNAL)
        obey(self, info.si_value.sival_int);
    /* Of several that have ended, the signal names the first; waitpid would pick the oldest. */
    if (number == SIGCHLD)
        reap(self, info.si_pid);
    while (reap(self, -1))
        continue;
}

static void watch(keeper *self, pid_t launcher)
{
    self->tend_at_ns = self->started_ns = clock_now_ns();
    while (descendants_exist() && getppid() == launcher) {
        if (clock_now_ns() >= self->kill_at_ns) {
            announce(self, "SIGKILL");
            if (self->running && !self->exit_status)
                self->exit_status = EXIT_SIGNAL_BASE + SIGKILL;
            return;
        }
        if (clock_now_ns() >= self->tend_at_ns)
            tend(self);
        if (clock_now_ns() >= self->terminate_at_ns)
            terminate(self);
        await_event(self);
    }
}

int keeper_run(const launch *job, relay *output, pid_t launcher, const sigset_t *rank_mask)
{
    keeper self = {
        .job = job,
        .messages = relay_message_writer(output),
        .running = job->ranks,
        .terminate_at_ns = FOREVER_NS,
        .kill_at_ns = FOREVER_NS,
    };
    fault why;

    /* The launcher's death only has to wake the keeper, which then sees a new parent. */
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    prctl(PR_SET_NAME, "plait-keeper");
    descendants_adopt();
    relay_close_readers(output);
    self.exit_status = spawn_ranks(job, output, rank_mask, self.pids, &why);
    relay_close_rank_writers(output);
    /* Out of reach of a SIGKILL for the process group that the ranks have inherited. A new group
     * in the same session would not do: the last rank's exit could then orphan the old group, and
     * if any process in that is suspended, the kernel sends SIGHUP to all of it. */
    setsid();

    if (self.exit_status)
        say(&self, "%s", why.text);
    else
        watch(&self, launcher);
    signal_ranks(&self, SIGKILL);
    if (!descendants_kill())
        say(&self, "some of the job's processes cannot be killed, and are left behind");
    return self.exit_status;
}

void keeper_pass_signal(pid_t keeper_pid, const siginfo_t *info)
{
    /* The terminal sends Ctrl-C and Ctrl-\ to the whole process group. */
    bool delivered =
        info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);

    sigqueue(keeper_pid, KEEPER_SIGNAL,
             (union sigval){.sival_int = info->si_signo | (delivered ? ORDER_DELIVERED : 0)});
}
