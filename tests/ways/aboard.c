/* The part of wiring.h that is for ranks. */
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/session.h"
#include "io/join/sockets.h"
#include "ways/wiring.h"

traffic traffic_of(const char *format, ...)
{
    FILE *table = fopen("/proc/self/net/dev", "re");
    char name[32], line[512], *at = NULL;
    uint64_t columns[9];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    while (table && !at && fgets(line, sizeof line, table))
        at = strstr(line, name);
    rank_check(at, "there are no counters for %s", name);
    fclose(table);
    at += strlen(name) + 1;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = strtoull(at, &at, 10);
    return (traffic){columns[0], columns[8]};
}

void await_traffic(const char *nic_name, uint64_t received_bytes)
{
    while (traffic_of("%s", nic_name).received_bytes < received_bytes)
        usleep(100);
}

int connections(plait_comm *world, int subnet, bool reset)
{
    int count = 0;

    comm_lock(world);
    for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++) {
        endpoint peer;
        address own;

        if (!socket_peer(fd, &peer) || !socket_own_address(fd, &own) ||
            (subnet >= 0 && own.bytes[2] != subnet + 1))
            continue;
        count++;
        if (reset)
            socket_reset(fd);
    }
    comm_unlock(world);
    return count;
}

uint64_t statistic(plait_comm *world, const char *name)
{
    uint64_t value = 0;

    must(plait_statistic(world, name, &value));
    return value;
}

bool all_agree(plait_comm *comm, bool own)
{
    int32_t all = own;

    must(plait_allreduce(comm, &all, &all, 1, PLAIT_INT32, PLAIT_MIN, NULL));
    return all;
}

void await_stop(int process)
{
    shell("while grep -h ^State /proc/%d/task/*/status | grep -qv stopped; do sleep 0.01; done",
          process);
}

void shell(const char *format, ...)
{
    char command[512];
    char *words[] = {"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; eval \"$0\"", command, NULL};
    pid_t child = 0;
    int status = 0;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    rank_check(!posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ) &&
                   waitpid(child, &status, 0) == child && !status,
               "%s has failed", command);
}

static int kept_fd = -1, stderr_fd = -1;

void keep_warnings(void)
{
    rank_setenv("PLAIT_LOG", "warn");
    stderr_fd = dup(STDERR_FILENO);
    kept_fd = memfd_create("warnings", MFD_CLOEXEC);
    rank_check(kept_fd >= 0 && dup2(kept_fd, STDERR_FILENO) >= 0, "cannot keep the log");
}

const char *warnings(void)
{
    static char text[16 * KIB];
    ssize_t length = pread(kept_fd, text, sizeof text - 1, 0);

    dup2(stderr_fd, STDERR_FILENO);
    text[MAX(length, 0)] = 0;
    return text;
}

plait_comm *pair_of(plait_comm *world, int first, int second)
{
    plait_comm *pair = NULL;

    if (plait_rank(world) == first || plait_rank(world) == second)
        must(plait_subgroup(world, (int[]){first, second}, 2, &pair));
    return pair;
}
