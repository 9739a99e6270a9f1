#include "cli/daemon/scrapes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/list.h"
#include "base/units.h"
#include "cli/text.h"
#include "io/join/sockets.h"

/* Prometheus's own default limit on a scrape. */
static const int64_t scrape_limit_ns = 10 * SECOND_NS;
/* When all places are taken, the oldest caller makes room once it has had this long. */
static const int64_t scrape_safe_ns = 100 * MILLISECOND_NS;

static void await(watch *self, uint32_t events)
{
    epoll_ctl(self->poller, EPOLL_CTL_MOD, self->fd, &(struct epoll_event){events, {self}});
}

/* A listener that has a queue stays readable, so waiting for room means not watching it. */
static void set_resume(scrapes *self, int64_t resume_ns)
{
    if (resume_ns != self->resume_ns)
        await(&self->listener, resume_ns == FOREVER_NS ? EPOLLIN : 0);
    self->resume_ns = resume_ns;
}

static void drop(scrape *self)
{
    watch_close(&self->watch);
    free(self->answer);
    self->answer = NULL;
    self->request_bytes = self->answer_bytes = self->sent_bytes = 0;
    set_resume(self->home, FOREVER_NS);
}

static const char *judge(const char *request)
{
    if (!starts_with(request, "GET "))
        return "405 Method Not Allowed\r\nAllow: GET";
    if (!starts_with(request, "GET /metrics ") && !starts_with(request, "GET /metrics?"))
        return "404 Not Found";
    return NULL;
}

static bool compose(scrape *self, const char *error)
{
    char *body = NULL;
    size_t body_bytes = 0;
    FILE *out = open_memstream(&body, &body_bytes);

    if (!out)
        return false;
    if (error)
        fputs("plait answers only GET /metrics\n", out);
    else
        self->home->write(self->home->context, out);

    bool is_whole = !ferror(out);
    int bytes = fclose(out) || !is_whole
                    ? -1
                    : asprintf(&self->answer,
                               "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4\r\n"
                               "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                               error ? error : "200 OK", body_bytes, body);

    free(body);
    if (bytes < 0)
        self->answer = NULL;
    self->answer_bytes = (size_t)MAX(bytes, 0);
    return bytes >= 0;
}

/* These two return whether the caller is to be kept. */
static bool send_answer(scrape *self)
{
    ssize_t sent = send(self->watch.fd, self->answer + self->sent_bytes,
                        self->answer_bytes - self->sent_bytes, MSG_NOSIGNAL);

    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    self->sent_bytes += (size_t)sent;
    return self->sent_bytes < self->answer_bytes;
}

static bool read_request(scrape *self)
{
    ssize_t got = recv(self->watch.fd, self->request + self->request_bytes,
                       REQUEST_BYTES_MAX - self->request_bytes, 0);

    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    self->request_bytes += (size_t)got;
    self->request[self->request_bytes] = '\0';

    bool is_whole = strstr(self->request, "\r\n\r\n") || strstr(self->request, "\n\n");

    if (!is_whole && self->request_bytes < REQUEST_BYTES_MAX)
        return true;
    await(&self->watch, EPOLLOUT);
    return compose(self, is_whole ? judge(self->request) : "431 Request Header Fields Too Large");
}

static void caller_ready(watch *woken, int64_t now_ns)
{
    scrape *self = OWNER_OF(woken, scrape, watch);

    (void)now_ns;
    if (!(self->answer ? send_answer(self) : read_request(self)))
        drop(self);
}

/* A free one, or else the oldest. */
static scrape *choose_place(scrapes *self)
{
    scrape *oldest = self->callers;

    for (scrape *it = self->callers; it < self->callers + SCRAPES_MAX; it++) {
        if (it->watch.fd < 0)
            return it;
        if (it->arrived_ns < oldest->arrived_ns)
            oldest = it;
    }
    return oldest;
}

static void listener_ready(watch *woken, int64_t now_ns)
{
    scrapes *self = OWNER_OF(woken, scrapes, listener);
    scrape *place = choose_place(self);

    if (place->watch.fd >= 0 && now_ns < place->arrived_ns + scrape_safe_ns) {
        set_resume(self, place->arrived_ns + scrape_safe_ns);
        return;
    }
    drop(place);

    int fd = socket_accept(woken->fd);

    place->arrived_ns = now_ns;
    if (fd >= 0)
        watch_start(&place->watch, fd);
    else if (fd != -EAGAIN && fd != -ECONNABORTED && fd != -EINTR)
        set_resume(self, now_ns + scrape_safe_ns);
}

void scrapes_open(scrapes *self, int poller, void (*write)(void *context, FILE *out), void *context)
{
    *self = (scrapes){{poller, -1, listener_ready}, FOREVER_NS, write, .context = context};
    for (scrape *it = self->callers; it < self->callers + SCRAPES_MAX; it++) {
        it->watch = (watch){poller, -1, caller_ready};
        it->home = self;
    }
}

void scrapes_close(scrapes *self)
{
    for (scrape *it = self->callers; it < self->callers + SCRAPES_MAX; it++)
        drop(it);
    watch_close(&self->listener);
}

plait_status scrapes_listen(scrapes *self, int fd, fault *why)
{
    int error = watch_start(&self->listener, fd);

    return error ? fault_set(why, PLAIT_ERROR_SYSTEM, "cannot watch a listening socket: %s",
                             errno_text(-error))
                 : PLAIT_OK;
}

int64_t scrapes_advance(scrapes *self, int64_t now_ns)
{
    int64_t next_ns = FOREVER_NS;

    if (now_ns >= self->resume_ns)
        set_resume(self, FOREVER_NS);
    for (scrape *it = self->callers; it < self->callers + SCRAPES_MAX; it++) {
        if (it->watch.fd >= 0 && now_ns >= it->arrived_ns + scrape_limit_ns)
            drop(it);
        if (it->watch.fd >= 0)
            next_ns = MIN(next_ns, it->arrived_ns + scrape_limit_ns);
    }
    return MIN(next_ns, self->resume_ns);
}
