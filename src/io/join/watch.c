#include "io/join/watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/sockets.h"

enum {
    DISPATCH_MAX = 256
};

plait_status poller_create(int *poller, fault *why)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);

    if (fd < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot make an epoll set: %s",
                         errno_text(errno));
    *poller = fd;
    return PLAIT_OK;
}

void poller_wait(int poller, int64_t deadline_ns)
{
    poll(&(struct pollfd){.fd = poller, .events = POLLIN}, 1,
         clock_wait_ms(clock_now_ns(), deadline_ns));
}

/* One event at a time, since a batch could name a watch that an earlier event has freed. */
void poller_dispatch(int poller, int64_t now_ns)
{
    struct epoll_event event;

    for (int i = 0; i < DISPATCH_MAX && epoll_wait(poller, &event, 1, 0) == 1; i++) {
        watch *woken = event.data.ptr;

        woken->ready(woken, now_ns);
    }
}

void poller_serve(int poller, int64_t deadline_ns)
{
    struct epoll_event event;

    if (epoll_wait(poller, &event, 1, clock_wait_ms(clock_now_ns(), deadline_ns)) == 1) {
        watch *woken = event.data.ptr;

        woken->ready(woken, clock_now_ns());
    }
}

int watch_start(watch *self, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = self};

    if (epoll_ctl(self->poller, EPOLL_CTL_ADD, fd, &event)) {
        int error = errno;

        close(fd);
        return -error;
    }
    self->fd = fd;
    return 0;
}

int watch_release(watch *self)
{
    int fd = self->fd;

    if (fd >= 0)
        epoll_ctl(self->poller, EPOLL_CTL_DEL, fd, NULL);
    self->fd = -1;
    return fd;
}

/* Closing alone would leave it in the set while a forked child has a copy. */
void watch_close(watch *self)
{
    int fd = watch_release(self);

    descriptor_close(&fd);
}

int watch_shake(watch *self, handshake *shake)
{
    for (;;) {
        const uint8_t *output = NULL;
        size_t size = handshake_output(shake, &output);
        /* A new socket always has room for so little. */
        int error = socket_send_all(self->fd, output, size, 0);

        if (error || !handshake_wants(shake))
            return error;

        uint8_t input[HELLO_BYTES];
        ssize_t got = recv(self->fd, input, MIN(handshake_wants(shake), sizeof input), 0);

        if (got < 0)
            return errno_is_passing() ? 0 : -errno;
        if (got == 0)
            return -ECONNRESET;
        handshake_feed(shake, input, (size_t)got);
    }
}
