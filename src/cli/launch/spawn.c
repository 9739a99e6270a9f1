#include "cli/launch/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* What a rank's process sends back if it does not get as far as the command. */
typedef struct complaint {
    int exit_status;
    fault why;
} complaint;

_Static_assert(sizeof(complaint) <= PIPE_BUF, "ranks share a pipe, so a write must be atomic");

static bool redirect(const launch *job, const relay *output, int rank)
{
    if (rank > 0) {
        close(STDIN_FILENO);
        if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
            return false;
    }
    return !job->prefix || (dup2(relay_writer(output, rank, STDOUT_FILENO), STDOUT_FILENO) >= 0 &&
                            dup2(relay_writer(output, rank, STDERR_FILENO), STDERR_FILENO) >= 0);
}

/* Returns only on failure. */
static int become_rank(const launch *job, const relay *output, const sigset_t *mask, int rank,
                       pid_t keeper, fault *why)
{
    if (!redirect(job, output, rank)) {
        fault_write(why, PLAIT_ERROR_SYSTEM, "cannot redirect rank %d: %s", rank,
                    errno_text(errno));
        return EXIT_FAILURE;
    }
    if (job->prepare(job->context, rank, why))
        return EXIT_FAILURE;

    /* For when launcher and keeper are killed together. A change of credentials clears it, so it
     * comes after prepare. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(job->command[0], job->command);

    int cause = errno;
    fault_write(why, PLAIT_ERROR_SYSTEM, "cannot run \"%.256s\": %s", job->command[0],
                errno_text(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int fork_ranks(const launch *job, const relay *output, const sigset_t *mask, int complaints,
                      int first, int count, pid_t *pids, fault *why)
{
    pid_t keeper = getpid();

    for (int rank = first; rank < first + count; rank++) {
        pid_t pid = fork();
        if (pid < 0) {
            fault_write(why, PLAIT_ERROR_SYSTEM, "cannot start rank %d: %s; check ulimit -u", rank,
                        errno_text(errno));
            return EXIT_FAILURE;
        }
        if (pid == 0) {
            complaint failure = {0};
            failure.exit_status = become_rank(job, output, mask, rank, keeper, &failure.why);
            _exit(write(complaints, &failure, sizeof failure) > 0 ? failure.exit_status
                                                                  : EXIT_FAILURE);
        }
        pids[rank] = pid;
    }
    return 0;
}

int spawn_ranks(const launch *job, const relay *output, const sigset_t *mask, int first, int count,
                pid_t *pids, fault *why)
{
    complaint heard;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC)) {
        fault_write(why, PLAIT_ERROR_SYSTEM, "cannot make a pipe: %s", errno_text(errno));
        return EXIT_FAILURE;
    }
    int status = fork_ranks(job, output, mask, ends[1], first, count, pids, why);

    /* Each successful exec closes its copy, so the end of the pipe means that all are running. */
    close(ends[1]);
    if (status == 0 && read(ends[0], &heard, sizeof heard) == sizeof heard) {
        status = heard.exit_status;
        *why = heard.why;
    }
    close(ends[0]);
    return status;
}
