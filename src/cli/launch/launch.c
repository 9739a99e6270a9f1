#include "cli/launch/launch.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/launch/cast.h"
#include "cli/launch/descendants.h"
#include "cli/launch/keeper.h"
#include "cli/launch/relay.h"

enum {
    DESCRIPTORS_A_MEMBER = 4, /* both ends of two pipes */
    DESCRIPTORS_SPARE = 32,
    /* Once the user has asked for a stop, how long a stalled reader may delay the exit. */
    LAST_OUTPUT_SECONDS = 2,
};

typedef struct launcher {
    const launch *job;
    sigset_t passed;        /* the signals that go on to the ranks */
    sigset_t original_mask; /* which the ranks get */
    relay *output;
    pid_t keeper;
    bool adopts; /* the job's processes fall to the launcher if the keeper dies */
    bool stopping;
} launcher;

int launch_descriptors(int members)
{
    return DESCRIPTORS_SPARE + members * DESCRIPTORS_A_MEMBER;
}

/* The ranks inherit the raised limit, which suits them: each needs a connection a peer. */
static plait_status raise_descriptor_limit(const launch *job, fault *why)
{
    int needed = launch_descriptors(job->prefix ? cast_size(job) : 0);
    int allowed = (int)cli_allow_descriptors((rlim_t)needed);

    if (allowed < needed)
        return fault_set(why, PLAIT_ERROR_SYSTEM,
                         "%d ranks need %d file descriptors, but the hard limit is %d; raise it "
                         "(ulimit -Hn), or use --no-prefix",
                         job->ranks, needed, allowed);
    return PLAIT_OK;
}

static void block_signals(launcher *self)
{
    static const int candidates[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

    /* A signal that the caller ignores, as nohup does, stays ignored. */
    sigemptyset(&self->passed);
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct sigaction action;
        if (sigaction(candidates[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&self->passed, candidates[i]);
    }
    /* While SIGCHLD is ignored, the kernel discards exit statuses. */
    signal(SIGCHLD, SIG_DFL);

    sigset_t blocked = self->passed;
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, KEEPER_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &blocked, &self->original_mask);
}

static plait_status start_keeper(launcher *self, fault *why)
{
    pid_t parent = getpid();

    /* Children from before, such as the tee of a shell's >(tee log), are not ours to kill. */
    self->adopts = !descendants_exist();
    if (self->adopts)
        descendants_adopt();
    self->keeper = fork();
    if (self->keeper < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot start a process: %s", errno_text(errno));
    if (self->keeper == 0)
        _exit(keeper_run(self->job, self->output, parent, &self->original_mask));
    for (int member = 0; member < cast_size(self->job); member++)
        relay_close_writers(self->output, member);
    return PLAIT_OK;
}

static int await_keeper(launcher *self)
{
    sigset_t awaited = self->passed;
    int ending = 0;

    sigaddset(&awaited, SIGCHLD);
    while (waitpid(self->keeper, &ending, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(&awaited, &info);
        if (number > 0 && number != SIGCHLD) {
            self->stopping |= signal_stops_job(number);
            keeper_pass_signal(self->keeper, &info);
        }
    }
    if (WIFEXITED(ending))
        return WEXITSTATUS(ending);
    if (self->adopts)
        descendants_kill();
    cli_fail(self->job->program, "the process that watches the ranks was killed by signal %d",
             WTERMSIG(ending));
    return EXIT_SIGNAL_BASE + WTERMSIG(ending);
}

static void *relay_thread(void *output)
{
    relay_run(output);
    return NULL;
}

static int finish_output(launcher *self, pthread_t thread, int status)
{
    struct timespec deadline;

    relay_finish(self->output);
    if (self->stopping) {
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += LAST_OUTPUT_SECONDS;
        if (pthread_timedjoin_np(thread, NULL, &deadline))
            _exit(status);
    } else {
        /* With the ranks gone, a signal may simply end the wait for a slow reader. */
        pthread_sigmask(SIG_UNBLOCK, &self->passed, NULL);
        pthread_join(thread, NULL);
    }
    int cause = relay_write_error(self->output);
    if (!cause)
        return status;
    cli_fail(self->job->program, "cannot write the ranks' output: %s", errno_text(cause));
    return EXIT_FAILURE;
}

static int supervise(launcher *self)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, relay_thread, self->output);

    if (!cause)
        return finish_output(self, thread, await_keeper(self));
    keeper_pass_signal(self->keeper, &(siginfo_t){.si_signo = SIGKILL});
    await_keeper(self);
    return cli_fail(self->job->program, "cannot start a thread: %s", errno_text(cause));
}

int launch_run(const launch *job)
{
    launcher self = {.job = job};
    fault why;

    if (raise_descriptor_limit(job, &why) || relay_create(job, &self.output, &why))
        return cli_fail(job->program, "%s", why.text);
    block_signals(&self);
    int status =
        start_keeper(&self, &why) ? cli_fail(job->program, "%s", why.text) : supervise(&self);
    relay_destroy(self.output);
    return status;
}
