#include "support/hosts.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct hosts {
    int count;
    int networks[HOSTS_MAX + 1]; /* the bridge's follows the hosts' */
    const char *names[HOSTS_MAX];
    char all_names[32 * (HOSTS_MAX + 1)];
};

static const char *unavailable = "hosts_isolate was not called";

static void must(bool done, const char *what)
{
    if (!done) {
        fprintf(stderr, "hosts: cannot %s: %s\n", what, errno_text(errno));
        _exit(1);
    }
}

static bool write_and_close(int fd, const char *text)
{
    bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);

    if (fd >= 0)
        close(fd);
    return written;
}

static bool write_file(const char *path, const char *text)
{
    return write_and_close(open(path, O_WRONLY | O_CLOEXEC), text);
}

/* In this mount namespace alone. */
static void cover_file(const char *path, const char *text)
{
    char cover[] = "/tmp/plait-test-XXXXXX";

    must(write_and_close(mkstemp(cover), text), "write a temporary file");

    int failed = mount(cover, path, NULL, MS_BIND, NULL);

    unlink(cover);
    must(!failed || errno == ENOENT, "cover a file in /etc");
}

static void raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    must(ioctl(fd, SIOCSIFFLAGS, &request) == 0, "bring loopback up");
    close(fd);
}

static bool become_root_of_namespaces(void)
{
    char users[32], groups[32];

    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) == 0 &&
           write_file("/proc/self/setgroups", "deny") && write_file("/proc/self/uid_map", users) &&
           write_file("/proc/self/gid_map", groups) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool child_succeeds(pid_t child)
{
    int status = 0;

    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Some systems allow the first step and refuse a later one, and there is no way back. So a child
 * tries first. It comes from the bare system call, since ThreadSanitizer's fork adds a thread, and
 * a process with threads cannot have a new user namespace. */
void hosts_isolate(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

    if (child == 0)
        syscall(SYS_exit_group, !become_root_of_namespaces());
    if (!child_succeeds(child)) {
        unavailable = "this system does not allow user and network namespaces";
        return;
    }
    must(become_root_of_namespaces(), "make namespaces");
    raise_loopback();
    cover_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
    unavailable = NULL;
}

static int open_network(void)
{
    int fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);

    must(fd >= 0, "open a network namespace");
    return fd;
}

static int make_network(void)
{
    int home = open_network();

    must(unshare(CLONE_NEWNET) == 0, "make a network namespace");
    raise_loopback();

    int made = open_network();

    must(setns(home, CLONE_NEWNET) == 0, "leave a network namespace");
    close(home);
    return made;
}

bool hosts_shell(const hosts *self, int host, const char *format, ...)
{
    char command[2048] = "PATH=$PATH:/usr/sbin:/sbin; set -e; ";
    size_t used = strlen(command);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command + used, sizeof command - used, format, arguments);
    va_end(arguments);

    pid_t child = fork();

    if (child == 0) {
        must(setns(self->networks[host], CLONE_NEWNET) == 0, "enter a network namespace");
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    return child_succeeds(child);
}

void hosts_cable(const hosts *self, int host, const char *nic, int other, const char *other_nic)
{
    must(hosts_shell(self, host,
                     "ip link add name %s up type veth peer name %s netns /proc/%d/fd/%d", nic,
                     other_nic, getpid(), self->networks[other]) &&
             hosts_shell(self, other, "ip link set %s up", other_nic),
         "lay a cable");
}

static void plug_in(hosts *self, int host)
{
    size_t used = strlen(self->all_names);

    self->networks[host] = make_network();
    must(hosts_shell(self, self->count,
                     "ip link add name port%d up master switch type veth "
                     "peer name eth0 netns /proc/%d/fd/%d",
                     host, getpid(), self->networks[host]) &&
             hosts_shell(self, host, "ip address add 198.18.0.%d/24 dev eth0; ip link set eth0 up",
                         host + 1),
         "plug a host into the bridge");
    snprintf(self->all_names + used, sizeof self->all_names - used, "198.18.0.%d host%d\n",
             host + 1, host);
    self->names[host] = self->all_names;
}

/* The kernel opens a bridge's port some time after its link comes up. */
static bool await_forwarding(const hosts *self)
{
    return hosts_shell(self, self->count,
                       "for try in $(seq 500); do "
                       "[ $(bridge link | grep -c forwarding) = %d ] && exit; sleep 0.01; "
                       "done; exit 1",
                       self->count);
}

hosts *hosts_create(int count)
{
    if (unavailable) {
        printf("skipped: %s\n", unavailable);
        return NULL;
    }

    hosts *self = calloc(1, sizeof *self);

    must(self && count <= HOSTS_MAX, "make that many hosts");
    self->count = count;
    snprintf(self->all_names, sizeof self->all_names, "127.0.0.1 localhost\n");
    self->networks[count] = make_network();
    must(hosts_shell(self, count, "ip link add name switch up type bridge mcast_snooping 0"),
         "make a bridge with iproute2");
    for (int host = 0; host < count; host++)
        plug_in(self, host);
    must(await_forwarding(self), "bring the bridge up");
    return self;
}

void hosts_free(hosts *self)
{
    for (int i = 0; self && i <= self->count; i++)
        close(self->networks[i]);
    free(self);
}

int hosts_count(const hosts *self)
{
    return self->count;
}

void hosts_set_names(hosts *self, int host, const char *text)
{
    self->names[host] = text;
}

void hosts_enter(const hosts *self, int host)
{
    char name[16];

    snprintf(name, sizeof name, "host%d", host);
    must(setns(self->networks[host], CLONE_NEWNET) == 0 &&
             unshare(CLONE_NEWNS | CLONE_NEWUTS) == 0 && sethostname(name, strlen(name)) == 0,
         "enter a host");
    cover_file("/etc/hosts", self->names[host]);
    for (int i = 0; i <= self->count; i++)
        close(self->networks[i]);
}
