#include "io/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* One byte, with room for a descriptor beside it. */
typedef struct carrier {
    struct msghdr parts;
    struct iovec vector;
    char byte;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} carrier;

static void carrier_init(carrier *self)
{
    memset(self, 0, sizeof *self);
    self->vector = (struct iovec){&self->byte, 1};
    self->parts.msg_iov = &self->vector;
    self->parts.msg_iovlen = 1;
    self->parts.msg_control = self->control;
    self->parts.msg_controllen = sizeof self->control;
}

static int map(int fd, size_t bytes, segment *out)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

    if (start == MAP_FAILED)
        return errno;
    /* A forked child, such as a data loader, has no use for it. */
    madvise(start, bytes, MADV_DONTFORK);
    *out = (segment){start, bytes};
    return 0;
}

static int send_descriptor(int socket_fd, int fd)
{
    carrier out;

    carrier_init(&out);
    *CMSG_FIRSTHDR(&out.parts) = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&out.parts)), &fd, sizeof fd);
    /* If the other end has gone, reading will show it. */
    if (sendmsg(socket_fd, &out.parts, MSG_NOSIGNAL) == 1 || errno == EPIPE)
        return 0;
    /* The descriptors on their way from all of a user's processes count against each one's limit.
     */
    return errno == ETOOMANYREFS ? EAGAIN : errno;
}

static int fill(int fd, size_t bytes)
{
    struct rlimit file_size;
    int error = 0;

    /* Going past this limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < bytes)
        return EFBIG;
    while ((error = posix_fallocate(fd, 0, (off_t)bytes)) == EINTR)
        continue;
    if (!error && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return errno;
    return error;
}

int segment_make_spare(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

int segment_offer(int socket_fd, int *spare_fd, size_t bytes, segment *out)
{
    close_if_open(*spare_fd);

    segment made = {0};
    int fd = memfd_create("plait", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int error = fd < 0 ? errno : fill(fd, bytes);

    if (!error && !(error = map(fd, bytes, &made)))
        error = send_descriptor(socket_fd, fd);
    close_if_open(fd);
    *spare_fd = segment_make_spare();
    if (error)
        segment_unmap(&made);
    else
        *out = made;
    return error;
}

static int receive_memory(int socket_fd, size_t most_bytes, segment *out)
{
    carrier in;
    struct stat file;
    int fd = -1;

    carrier_init(&in);
    ssize_t got = recvmsg(socket_fd, &in.parts, MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got == 0 ? ECONNRESET : errno == EINTR ? EAGAIN : errno;

    const struct cmsghdr *control = CMSG_FIRSTHDR(&in.parts);
    if (!control || control->cmsg_type != SCM_RIGHTS || control->cmsg_len != CMSG_LEN(sizeof fd))
        return in.parts.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
    memcpy(&fd, CMSG_DATA(control), sizeof fd);

    int seals = fcntl(fd, F_GET_SEALS), error = EPROTO;
    if (seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(fd, &file) == 0 &&
        (size_t)file.st_size <= most_bytes)
        error = map(fd, (size_t)file.st_size, out);
    close(fd);
    return error;
}

int segment_accept(int socket_fd, int *spare_fd, size_t most_bytes, segment *out)
{
    close_if_open(*spare_fd);

    int error = receive_memory(socket_fd, most_bytes, out);
    *spare_fd = segment_make_spare();
    return error;
}

void segment_unmap(segment *self)
{
    if (self->start)
        munmap(self->start, self->bytes);
    self->start = NULL;
}
