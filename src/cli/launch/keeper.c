#include "cli/launch/keeper.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launch/cast.h"
#include "cli/launch/crew.h"
#include "cli/launch/descendants.h"
#include "cli/text.h"
#include "io/clock.h"

/* Lets a rank's helpers, such as the tee behind its output, end by themselves after it. */
#define LINGER_NS (200 * MILLISECOND_NS)
/* A daemon is ready in about one such pause, and the patience is for a crowded machine. */
#define DAEMON_POLL_NS (20 * MILLISECOND_NS)
#define DAEMON_PATIENCE_NS (30 * SECOND_NS)

enum {
    /* In an order, beside the signal's number: the ranks have had that signal already. */
    ORDER_DELIVERED = 1 << 8,
};

typedef struct keeper {
    const launch *job;
    int messages; /* reaches stderr through the relay, so that it cuts into no line */
    crew ranks;
    int exit_status;
    int first_loss;          /* the status of the first rank that the job went on without */
    bool daemon_failed;      /* by itself; the ranks go on, but the job has not succeeded */
    bool finished;           /* a rank has exited with 0 */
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

static void announce(const keeper *self, const char *signal_name)
{
    int running = self->ranks.running;

    if (running)
        say(self, "sending %s to %d rank%s still running", signal_name, running, plural(running));
}

static bool keeps_going(const keeper *self)
{
    return self->job->keep_going && !self->stop_signal && self->kill_at_ns == FOREVER_NS;
}

/* A rank is lost if its end came from outside. Any other failure is the program's own. */
static bool is_lost(const keeper *self, int rank, int number)
{
    return keeps_going(self) &&
           (self->ranks.struck[rank] || number == SIGKILL || number == SIGTERM);
}

/* Like a shell, say nothing of the user's own signal, or of a reader that has seen enough. */
static void name_failure(const keeper *self, int member, int ending)
{
    int number = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;

    if (!number)
        say(self, "%s exited with status %d", cast_title(self->job, member), WEXITSTATUS(ending));
    else if (number != self->stop_signal && number != SIGPIPE)
        say(self, "%s was killed by signal %d (%s)", cast_title(self->job, member), number,
            strsignal(number));
}

static void judge_failure(keeper *self, int rank, int ending)
{
    int number = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;
    int status = number ? EXIT_SIGNAL_BASE + number : WEXITSTATUS(ending);
    int *verdict = is_lost(self, rank, number) ? &self->first_loss : &self->exit_status;

    if (!*verdict)
        *verdict = status;
    if (!self->stop_signal && !self->job->keep_going)
        bring_forward(&self->terminate_at_ns, self->job->grace_ns);
    name_failure(self, rank, ending);
}

static void judge_daemon(keeper *self, int member, int ending)
{
    int number = WIFSIGNALED(ending) ? WTERMSIG(ending) : 0;

    if (!ending || number == SIGTERM)
        return;
    self->daemon_failed |= number != SIGKILL;
    name_failure(self, member, ending);
}

static bool has_ranks(const keeper *self)
{
    return self->ranks.running || self->ranks.awaited;
}

static bool reap(keeper *self, pid_t which)
{
    int ending = 0;
    pid_t pid = waitpid(which, &ending, WNOHANG);
    int member = pid > 0 ? crew_strike_off(&self->ranks, pid) : -1;

    if (member < 0)
        return pid > 0;
    if (cast_is_daemon(self->job, member)) {
        judge_daemon(self, member, ending);
        return true;
    }
    self->finished |= !ending;
    if (ending && (!self->exit_status || keeps_going(self)))
        judge_failure(self, member, ending);
    if (!has_ranks(self))
        bring_forward(&self->terminate_at_ns, MIN(LINGER_NS, self->job->grace_ns));
    return true;
}

static void obey(keeper *self, int order)
{
    int number = order & ~ORDER_DELIVERED;

    /* Ranks that start late are in the keeper's session, where the terminal does not reach them. */
    crew_signal(&self->ranks, order & ORDER_DELIVERED, number);
    if (!signal_stops_job(number) || self->stop_signal)
        return;
    self->stop_signal = number;
    bring_forward(&self->kill_at_ns, self->job->grace_ns);
    if (self->ranks.awaited && !self->ranks.running) {
        self->first_loss = EXIT_SIGNAL_BASE + number;
        bring_forward(&self->terminate_at_ns, 0);
    }
    self->ranks.awaited = 0;
}

static void terminate(keeper *self)
{
    announce(self, "SIGTERM");
    /* So all have their signal before any ends, and none warns of another's loss. */
    crew_signal_daemons(&self->ranks, SIGSTOP);
    crew_signal_daemons(&self->ranks, SIGTERM);
    descendants_signal(SIGTERM);
    descendants_signal(SIGCONT); /* a suspended process cannot act on it */
    crew_signal_daemons(&self->ranks, SIGCONT);
    self->ranks.awaited = 0;
    self->terminate_at_ns = FOREVER_NS;
    bring_forward(&self->kill_at_ns, self->job->grace_ns);
}

/* A job that is being stopped has no more events. */
static void tend(keeper *self)
{
    timetable *events = self->job->events;
    int64_t elapsed_ns = clock_now_ns() - self->started_ns;
    fault why;

    self->tend_at_ns = FOREVER_NS;
    if (!has_ranks(self) || self->kill_at_ns < FOREVER_NS)
        return;
    for (event *due; (due = timetable_due(events, elapsed_ns));) {
        if (crew_undergo(&self->ranks, due, &why)) {
            say(self, "%s", why.text);
            if (!self->exit_status)
                self->exit_status = EXIT_FAILURE;
            bring_forward(&self->terminate_at_ns, 0);
            return;
        }
    }
    self->tend_at_ns = self->started_ns + timetable_next_ns(events, elapsed_ns);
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
    while ((descendants_exist() || self->ranks.awaited) && getppid() == launcher) {
        if (clock_now_ns() >= self->kill_at_ns) {
            announce(self, "SIGKILL");
            if (self->ranks.running && !self->exit_status)
                self->exit_status = EXIT_SIGNAL_BASE + SIGKILL;
            return;
        }
        if (clock_now_ns() >= self->tend_at_ns)
            tend(self);
        if (clock_now_ns() >= self->terminate_at_ns)
            terminate(self);
        crew_end_frozen(&self->ranks);
        await_event(self);
    }
}

/* Returns 0 once the first so many are ready, or else an exit status. */
static int raise_daemons(keeper *self, int count, pid_t launcher, fault *why)
{
    const launch *job = self->job;
    int64_t deadline_ns = clock_now_ns() + DAEMON_PATIENCE_NS;
    int status = crew_start_daemons(&self->ranks, count, why);

    while (!status) {
        self->tend_at_ns = clock_now_ns() + DAEMON_POLL_NS;
        await_event(self);
        if (self->stop_signal)
            return EXIT_SIGNAL_BASE + self->stop_signal;
        if (self->daemon_failed || getppid() != launcher)
            return EXIT_FAILURE;
        if (job->check_daemons(job->context, count, why) == PLAIT_OK)
            break;
        if (clock_now_ns() > deadline_ns)
            return EXIT_FAILURE;
        *why = (fault){0};
    }
    return status;
}

/* Returns 0, or an exit status, having said why. */
static int begin(keeper *self, pid_t launcher)
{
    int daemons = self->job->daemons;
    fault why = {0};
    int status = daemons ? raise_daemons(self, 1, launcher, &why) : 0;

    if (!status && daemons > 1)
        status = raise_daemons(self, daemons, launcher, &why);
    if (!status)
        status = crew_start_ranks(&self->ranks, &why);
    if (status && why.status)
        say(self, "%s", why.text);
    return status;
}

int keeper_run(const launch *job, relay *output, pid_t launcher, const sigset_t *rank_mask)
{
    keeper self = {
        .job = job,
        .messages = relay_message_writer(output),
        .ranks = {.job = job, .output = output, .mask = rank_mask},
        .terminate_at_ns = FOREVER_NS,
        .kill_at_ns = FOREVER_NS,
    };

    /* The launcher's death only has to wake the keeper, which then sees a new parent. */
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    prctl(PR_SET_NAME, "plait-keeper");
    descendants_adopt();
    relay_close_readers(output);
    self.exit_status = begin(&self, launcher);
    /* Out of reach of a SIGKILL for the process group that the ranks have inherited. A new group
     * in the same session would not do: the last rank's exit could then orphan the old group, and
     * if any process in that is suspended, the kernel sends SIGHUP to all of it. */
    setsid();

    if (!self.exit_status)
        watch(&self, launcher);
    crew_signal(&self.ranks, false, SIGKILL);
    if (!descendants_kill())
        say(&self, "some of the job's processes cannot be killed, and are left behind");

    int status = self.exit_status || self.finished ? self.exit_status : self.first_loss;
    return !status && self.daemon_failed ? EXIT_FAILURE : status;
}

void keeper_pass_signal(pid_t keeper_pid, const siginfo_t *info)
{
    /* The terminal sends Ctrl-C and Ctrl-\ to the whole process group. */
    bool delivered =
        info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);

    sigqueue(keeper_pid, KEEPER_SIGNAL,
             (union sigval){.sival_int = info->si_signo | (delivered ? ORDER_DELIVERED : 0)});
}
