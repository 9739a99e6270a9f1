#include "cli/launch/sink.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(int one, int other)
{
    struct stat a, b;

    return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void sink_init_pair(sink *out, sink *err)
{
    out->fd = STDOUT_FILENO;
    err->fd = STDERR_FILENO;
    out->cursor = &out->own_cursor;
    err->cursor = is_same_file(out->fd, err->fd) ? out->cursor : &err->own_cursor;
}

void sink_flush(sink *self)
{
    for (size_t done = 0; done < self->used && !self->error;) {
        ssize_t written = write(self->fd, self->buffer + done, self->used - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = self->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            self->error = errno;
    }
    self->used = 0;
}

static void append(sink *self, const char *text, size_t length)
{
    while (length > 0) {
        size_t part = MIN(length, sizeof self->buffer - self->used);
        memcpy(self->buffer + self->used, text, part);
        self->used += part;
        text += part;
        length -= part;
        if (self->used == sizeof self->buffer)
            sink_flush(self);
    }
}

void sink_end_line(sink *self, const speaker *who)
{
    if (self->cursor->owner != who)
        return;
    append(self, "\n", 1);
    *self->cursor = (cursor){0};
}

/* The piece is not empty, and only its last character may end a line. */
static void write_piece(sink *self, speaker *who, const char *piece, size_t length)
{
    cursor *at = self->cursor;
    bool only_ending = ends_line(piece[0]);
    char last = piece[length - 1];

    if (who->interrupted && only_ending) {
        who->interrupted = last == '\r';
        return;
    }
    who->interrupted = false;
    if (at->owner && at->owner != who) {
        at->owner->interrupted = true;
        sink_end_line(self, at->owner);
    }
    if (!at->prefixed && !(only_ending && at->owner))
        append(self, who->prefix, strlen(who->prefix));
    append(self, piece, length);
    *at = (cursor){.owner = last == '\n' ? NULL : who, .prefixed = !ends_line(last)};
}

void sink_write(sink *self, speaker *who, const char *text, size_t length)
{
    for (size_t start = 0, end = 0; end < length; end++) {
        if (ends_line(text[end]) || end == length - 1) {
            write_piece(self, who, text + start, end + 1 - start);
            start = end + 1;
        }
    }
}
