#include "io/join/orphans.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_TABLE_BYTES = 4096
};

/* It is held from a socket's birth to its entry, and across a fork, so no child misses one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* By descriptor: the inode of the last socket that plait made there, or 0. An entry outlives its
 * socket, and then matches nothing. The table lasts as long as the process, so it is kept off the
 * heap, where it would pass for a leak. */
static ino_t *inodes;
static size_t table_bytes;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A shutdown would end the parent's connections too. */
static void close_in_child(void)
{
    int error = errno;
    struct stat now;

    for (size_t fd = 0; fd < table_bytes / sizeof *inodes; fd++) {
        if (!inodes[fd])
            continue;
        if (!fstat((int)fd, &now) && S_ISSOCK(now.st_mode) && now.st_ino == inodes[fd])
            close((int)fd);
        inodes[fd] = 0;
    }
    errno = error;
    drop_lock();
}

static void watch_for_forks(void)
{
    pthread_atfork(take_lock, drop_lock, close_in_child);
}

static bool make_room(int fd)
{
    size_t bytes = table_bytes ? table_bytes : FIRST_TABLE_BYTES;

    while (bytes / sizeof *inodes <= (size_t)fd)
        bytes *= 2;
    if (bytes == table_bytes)
        return true;

    ino_t *grown = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (grown == MAP_FAILED)
        return false;
    for (size_t i = 0; i < table_bytes / sizeof *inodes; i++)
        grown[i] = inodes[i];
    if (inodes)
        munmap(inodes, table_bytes);
    inodes = grown;
    table_bytes = bytes;
    return true;
}

static void begin(void)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;

    pthread_once(&watching, watch_for_forks);
    take_lock();
}

/* Takes what the system call gave. */
static int finish(int fd)
{
    int result = fd < 0 ? -errno : fd;
    struct stat made;

    if (fd >= 0 && !fstat(fd, &made) && make_room(fd)) {
        inodes[fd] = made.st_ino;
    } else if (fd >= 0) {
        result = -errno;
        close(fd);
    }
    drop_lock();
    return result;
}

int orphans_socket(int domain, int type)
{
    begin();
    return finish(socket(domain, type, 0));
}

int orphans_accept(int listener, int flags)
{
    begin();
    return finish(accept4(listener, NULL, NULL, flags));
}
