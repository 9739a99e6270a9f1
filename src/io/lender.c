#include "io/lender.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/join/sockets.h"

/* The most that an unprivileged process may ask for, by default. */
#define PIPE_BYTES MIB
/* A thousand headers for each renewal of the pages. */
#define COPIES_BYTES (64 * KIB)

struct lender {
    int pipe[2]; /* empty between calls; closed if it could not be emptied */
    int sink;
    char *copies; /* of short parts; written once, since they are lent too */
    size_t copied_bytes;
};

lender *lender_create(void)
{
    lender *self = malloc(sizeof *self);

    if (!self)
        return NULL;
    *self = (lender){
        .pipe = {-1, -1},
        .sink = open("/dev/null", O_WRONLY | O_CLOEXEC),
        .copies =
            mmap(NULL, COPIES_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
    };
    if (self->sink >= 0 && self->copies != MAP_FAILED &&
        pipe2(self->pipe, O_NONBLOCK | O_CLOEXEC) == 0 &&
        fcntl(self->pipe[0], F_SETPIPE_SZ, (int)PIPE_BYTES) > 0)
        return self;
    lender_free(self);
    return NULL;
}

static void give_up(lender *self)
{
    descriptor_close(&self->pipe[0]);
    descriptor_close(&self->pipe[1]);
}

void lender_free(lender *self)
{
    if (!self)
        return;
    give_up(self);
    descriptor_close(&self->sink);
    if (self->copies != MAP_FAILED)
        munmap(self->copies, COPIES_BYTES);
    free(self);
}

/* Returns whether there is a long part, and the short ones have been replaced by copies. */
static bool prepare(lender *self, struct msghdr *parts)
{
    struct iovec *end = parts->msg_iov + parts->msg_iovlen;
    size_t short_bytes = 0;
    bool has_long = false;

    for (const struct iovec *it = parts->msg_iov; it < end; it++) {
        has_long |= it->iov_len >= LENDER_LEAST_BYTES;
        short_bytes += it->iov_len < LENDER_LEAST_BYTES ? it->iov_len : 0;
    }
    if (!has_long || short_bytes > COPIES_BYTES)
        return false;
    if (self->copied_bytes + short_bytes > COPIES_BYTES) {
        /* The sockets keep the old pages. */
        if (madvise(self->copies, COPIES_BYTES, MADV_DONTNEED))
            return false;
        self->copied_bytes = 0;
    }
    for (struct iovec *it = parts->msg_iov; it < end; it++) {
        if (it->iov_len < LENDER_LEAST_BYTES) {
            it->iov_base = memcpy(self->copies + self->copied_bytes, it->iov_base, it->iov_len);
            self->copied_bytes += it->iov_len;
        }
    }
    return true;
}

/* What a socket has not taken must never reach the next. */
static void discard(lender *self, ssize_t bytes)
{
    if (bytes && splice(self->pipe[0], NULL, self->sink, NULL, (size_t)bytes, 0) != bytes)
        give_up(self);
}

ssize_t lender_send(lender *self, int fd, struct msghdr *parts)
{
    if (self->pipe[0] < 0 || !prepare(self, parts))
        return sendmsg(fd, parts, MSG_NOSIGNAL);

    ssize_t lent = vmsplice(self->pipe[1], parts->msg_iov, parts->msg_iovlen, SPLICE_F_NONBLOCK);

    if (lent <= 0) {
        give_up(self);
        return sendmsg(fd, parts, MSG_NOSIGNAL);
    }

    ssize_t sent = splice(self->pipe[0], NULL, fd, NULL, (size_t)lent, SPLICE_F_NONBLOCK);
    int error = errno;

    discard(self, lent - MAX(sent, 0));
    errno = error;
    return sent;
}
