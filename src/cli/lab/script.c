#include "cli/lab/script.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

static const char *const tool_names[TOOL_COUNT] = {"ip", "tc", "bridge"};

static bool find_in(const char *folders, const char *name, char path[PATH_MAX])
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        struct stat about;

        if (snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name) < PATH_MAX &&
            stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static FILE *open_in_memory(void)
{
    int fd = memfd_create("plait-lab", MFD_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

    if (!file && fd >= 0)
        close(fd);
    return file;
}

plait_status script_open(script *self, fault *why)
{
    for (int i = 0; i < TOOL_COUNT; i++)
        if (!find_in(getenv("PATH"), tool_names[i], self->paths[i]) &&
            !find_in("/usr/sbin:/sbin", tool_names[i], self->paths[i]))
            return fault_set(why, PLAIT_ERROR_SYSTEM,
                             "cannot find the program \"%s\" in PATH, /usr/sbin or /sbin; install "
                             "iproute2 (on Fedora and RHEL, iproute and iproute-tc)",
                             tool_names[i]);
    /* While SIGCHLD is ignored, the kernel discards exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    self->commands = open_in_memory();
    self->complaints = open_in_memory();
    if (!self->commands || !self->complaints)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot make a file in memory: %s",
                         errno_text(errno));
    return PLAIT_OK;
}

void script_close(script *self)
{
    if (self->complaints)
        fclose(self->complaints);
    if (self->commands)
        fclose(self->commands);
}

void script_add(script *self, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(self->commands, format, arguments);
    va_end(arguments);
}

static _Noreturn void become_tool(const script *self, tool which, int network)
{
    int complaints = fileno(self->complaints);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* ip keeps open every namespace that a batch names. */
    cli_allow_descriptors(RLIM_INFINITY);
    if (setns(network, CLONE_NEWNET) == 0 && dup2(fileno(self->commands), STDIN_FILENO) >= 0 &&
        dup2(complaints, STDOUT_FILENO) >= 0 && dup2(complaints, STDERR_FILENO) >= 0)
        execl(self->paths[which], tool_names[which], "-batch", "-", (char *)NULL);
    dprintf(complaints, "%s\n", errno_text(errno));
    _exit(EXIT_FAILURE);
}

/* The programs give the cause, and then the number of the line. */
static plait_status explain(script *self, tool which, fault *why)
{
    static const char marker[] = "Command failed -:";
    char said[256], command[256] = "";
    ssize_t length = pread(fileno(self->complaints), said, sizeof said - 1, 0);

    said[length > 0 ? length : 0] = '\0';
    const char *place = strstr(said, marker);
    long line = place ? strtol(place + strlen(marker), NULL, 10) : 0;

    rewind(self->commands);
    while (line > 1 && !feof(self->commands) && !ferror(self->commands))
        line -= getc(self->commands) == '\n';
    if (!place || !fgets(command, sizeof command, self->commands))
        strcpy(command, "-batch");
    return fault_set(why, PLAIT_ERROR_SYSTEM, "\"%s %.*s\" failed: %.*s", self->paths[which],
                     (int)strcspn(command, "\n"), command, (int)strcspn(said, "\n"),
                     *said ? said : "it gave no reason");
}

static bool empty(FILE *file)
{
    return fseek(file, 0, SEEK_SET) == 0 && ftruncate(fileno(file), 0) == 0 &&
           lseek(fileno(file), 0, SEEK_SET) == 0;
}

plait_status script_run(script *self, tool which, int network, fault *why)
{
    int ending = 0;

    if (ftell(self->commands) == 0)
        return PLAIT_OK;
    if (fflush(self->commands) || ferror(self->commands) ||
        lseek(fileno(self->commands), 0, SEEK_SET))
        return fault_no_memory(why);

    pid_t child = fork();
    if (child == 0)
        become_tool(self, which, network);
    if (child < 0 || waitpid(child, &ending, 0) != child)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot run %s: %s", self->paths[which],
                         errno_text(errno));
    if (ending)
        return explain(self, which, why);
    return empty(self->commands) && empty(self->complaints) ? PLAIT_OK : fault_no_memory(why);
}
