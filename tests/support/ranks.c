#include "support/ranks.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/clock.h"

enum {
    DEFAULT_DEADLINE_S = 60,
    POLL_US = 1000,
};

typedef struct child {
    pid_t pid; /* 0 once it has ended */
    bool stopped;
} child;

static int own_rank = -1;
static atomic_int *arrivals;

void rank_fail_at(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, own_rank, text);
    _exit(1);
}

void rank_setenv(const char *name, const char *format, ...)
{
    char value[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    rank_check(setenv(name, value, 1) == 0, "cannot set %s", name);
}

void rank_barrier(int count)
{
    int goal = (atomic_fetch_add(arrivals, 1) / count + 1) * count;

    while (atomic_load(arrivals) < goal)
        usleep(POLL_US);
}

void *ranks_share(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    rank_check(memory != MAP_FAILED, "cannot map %zu bytes", bytes);
    return memory;
}

void ranks_unshare(void *memory, size_t bytes)
{
    munmap(memory, bytes);
}

/* A socket that is bound but does not listen keeps the port from others, yet lets rank 0 have it.
 */
static int reserve_port(int *port)
{
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof at;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    rank_check(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, (struct sockaddr *)&at, length) == 0 &&
                   getsockname(fd, (struct sockaddr *)&at, &length) == 0,
               "cannot reserve a port: %s", errno_text(errno));
    *port = ntohs(at.sin_port);
    return fd;
}

static bool is_inherited_setting(const char *entry)
{
    static const char *const prefixes[] = {"PLAIT_", "LOCAL_", "OMPI_", "PMI_", "SLURM_"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(entry, prefixes[i], strlen(prefixes[i])) == 0)
            return strncmp(entry, "PLAIT_LOG=", strlen("PLAIT_LOG=")) != 0;
    return false;
}

static void set_environment(const ranks_plan *plan, int rank, int port)
{
    char **kept = environ;

    for (char **entry = environ; *entry; entry++)
        if (!is_inherited_setting(*entry))
            *kept++ = *entry;
    *kept = NULL;
    rank_setenv("RANK", "%d", rank);
    rank_setenv("WORLD_SIZE", "%d", plan->count);
    rank_setenv("MASTER_ADDR", "%s", plan->hosts ? "198.18.0.1" : "127.0.0.1");
    rank_setenv("MASTER_PORT", "%d", port - 1);
    for (const char *const *entry = plan->environment; entry && *entry; entry++)
        putenv((char *)*entry);
}

static void become_rank(const ranks_plan *plan, int rank, int port)
{
    /* cmocka's handlers would go on to the next test inside the rank. */
    static const int caught[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS, SIGPIPE};

    own_rank = rank;
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        signal(caught[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (plan->hosts)
        hosts_enter(plan->hosts, plan->host_of ? plan->host_of[rank]
                                               : rank * hosts_count(plan->hosts) / plan->count);
    set_environment(plan, rank, port);
}

static int planned_signal(const ranks_plan *plan, int rank)
{
    return plan->signals ? plan->signals[rank] : 0;
}

/* Takes note of a rank's news, if there is any, and says whether all is still as planned. */
static bool look_at(const ranks_plan *plan, int rank, child *process)
{
    int status = 0, planned = planned_signal(plan, rank);

    if (!process->pid || waitpid(process->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) <= 0)
        return true;
    process->stopped = WIFSTOPPED(status);
    if (WIFSTOPPED(status) || WIFCONTINUED(status))
        return true;
    process->pid = 0;
    if (planned ? WIFSIGNALED(status) && WTERMSIG(status) == planned : status == 0)
        return true;
    if (WIFSIGNALED(status))
        fprintf(stderr, "rank %d was ended by signal %d\n", rank, WTERMSIG(status));
    else
        fprintf(stderr, "rank %d exited with status %d%s\n", rank, WEXITSTATUS(status),
                planned ? ", not by a signal" : "");
    return false;
}

static bool await_ranks(const ranks_plan *plan, child *children)
{
    int deadline_s = plan->deadline_s ? plan->deadline_s : DEFAULT_DEADLINE_S;
    int64_t deadline_ns = clock_now_ns() + deadline_s * SECOND_NS;

    for (; clock_now_ns() < deadline_ns; usleep(POLL_US)) {
        bool waiting = false;

        for (int rank = 0; rank < plan->count; rank++) {
            child *process = &children[rank];

            if (!look_at(plan, rank, process))
                return false;
            waiting |= process->pid && !(process->stopped && planned_signal(plan, rank) == SIGKILL);
        }
        if (!waiting)
            return true;
    }
    for (int rank = 0; rank < plan->count; rank++)
        if (children[rank].pid)
            fprintf(stderr, "rank %d is still running after %d s\n", rank, deadline_s);
    return false;
}

bool ranks_run(const ranks_plan *plan, rank_body body, void *argument)
{
    child *children = calloc((size_t)plan->count, sizeof *children);
    int port = 0, reservation = reserve_port(&port);

    rank_check(children, "out of memory");
    arrivals = ranks_share(sizeof *arrivals);
    fflush(NULL);
    for (int rank = 0; rank < plan->count; rank++) {
        pid_t pid = fork();

        rank_check(pid >= 0, "cannot fork: %s", errno_text(errno));
        if (pid == 0) {
            free(children);
            close(reservation);
            become_rank(plan, rank, port);
            exit(body(rank, argument) != 0);
        }
        children[rank].pid = pid;
    }

    bool as_planned = await_ranks(plan, children);

    for (int rank = 0; rank < plan->count; rank++)
        if (children[rank].pid && kill(children[rank].pid, SIGKILL) == 0)
            waitpid(children[rank].pid, NULL, 0);
    ranks_unshare(arrivals, sizeof *arrivals);
    close(reservation);
    free(children);
    return as_planned;
}
