#include "cli/launch/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/clock.h"

/* Enough to free the memory of a large rank. What is left is stuck, or another user's. */
#define KILL_PATIENCE_NS (10 * SECOND_NS)
#define KILL_PAUSE_NS (5 * MILLISECOND_NS)

enum {
    FAMILY_MEMBERS_MAX = 32768, /* as many processes as Linux allows by default */
};

/* 0 if the process is gone. */
static pid_t parent_of(pid_t pid)
{
    char path[32], text[256];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';

    /* "pid (name) S parent ...", where the name may hold any character. */
    const char *rest = strrchr(text, ')');
    size_t skip = strlen(") S ");
    return rest && strlen(rest) > skip ? (pid_t)strtol(rest + skip, NULL, 10) : 0;
}

static bool descends_from(pid_t pid, const pid_t *ancestors, int count)
{
    while ((pid = parent_of(pid)) > 0)
        for (int i = 0; i < count; i++)
            if (pid == ancestors[i])
                return true;
    return false;
}

/* The /proc of another PID namespace lists numbers that mean other processes here. */
static bool proc_is_ours(void)
{
    char text[16] = "";

    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

void descendants_adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool descendants_exist(void)
{
    siginfo_t info;

    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void descendants_signal(int number)
{
    DIR *folder = proc_is_ours() ? opendir("/proc") : NULL;
    pid_t self = getpid();

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && descends_from(pid, &self, 1))
            kill(pid, number);
    }
    closedir(folder);
}

void descendants_signal_families(const pid_t *heads, int count, int number)
{
    DIR *folder = proc_is_ours() ? opendir("/proc") : NULL;
    pid_t members[FAMILY_MEMBERS_MAX];
    int found = 0;

    /* They are listed first, since a parent's death hides whose they were. */
    for (const struct dirent *entry;
         folder && found < FAMILY_MEMBERS_MAX && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && descends_from(pid, heads, count))
            members[found++] = pid;
    }
    if (folder)
        closedir(folder);
    for (int i = 0; i < count; i++)
        kill(heads[i], number);
    for (int i = 0; i < found; i++)
        kill(members[i], number);
}

bool descendants_kill(void)
{
    int64_t deadline_ns = clock_now_ns() + KILL_PATIENCE_NS;

    /* Again and again, as a process may fork between being listed and being killed. */
    while (descendants_exist() && clock_now_ns() < deadline_ns) {
        descendants_signal(SIGKILL);
        nanosleep(&(struct timespec){.tv_nsec = KILL_PAUSE_NS}, NULL);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    return !descendants_exist();
}
