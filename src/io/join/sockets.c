#include "io/join/sockets.h"

#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdalign.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/clock.h"
#include "io/join/orphans.h"

enum {
    KEEPALIVE_PROBES = 4,
    KEEPALIVE_MAX_S = 32767, /* the kernel's limit */
    /* Loopback's segments are longer, even at first, and those of any Ethernet shorter. */
    HUGE_SEGMENT_BYTES = 16384,
    LEAST_BUFFERED_SEGMENTS = 4,
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* BBR paces its sending, and now and then all but stops to measure the round trip. A collective
 * sends in bursts, and waits for its slowest connection. */
static void avoid_bbr(int fd)
{
    char name[17] = "";
    socklen_t length = sizeof name - 1;

    if (getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &length) == 0 &&
        strncmp(name, "bbr", 3) == 0 && setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", 5))
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
}

/* Accepted sockets inherit these options. Dialing ones get SO_REUSEADDR too, so that the port which
 * the kernel picks for them stays free for a listener. */
static int open_socket(const endpoint *kind)
{
    int fd = orphans_socket(kind->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0)
        return fd;
    if (kind->any.sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (kind->any.sa_family != AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        avoid_bbr(fd);
    }
    return fd;
}

static int close_with(int fd, int error)
{
    close(fd);
    return -error;
}

int socket_listen(const endpoint *at)
{
    int fd = open_socket(at);

    if (fd >= 0 && (bind(fd, &at->any, at->length) || listen(fd, INT_MAX)))
        return close_with(fd, errno);
    return fd;
}

int socket_listen_everywhere(uint16_t port)
{
    endpoint both = endpoint_at(&(address){.family = 6}, port);
    endpoint v4 = endpoint_at(&(address){.family = 4}, port);
    int fd = socket_listen(&both);

    return fd >= 0 || fd == -EADDRINUSE ? fd : socket_listen(&v4);
}

static endpoint own_end(int fd)
{
    endpoint own;

    memset(&own, 0, sizeof own);
    own.length = sizeof own.local;
    getsockname(fd, &own.any, &own.length);
    return own;
}

uint16_t socket_port(int fd)
{
    endpoint own = own_end(fd);

    return ntohs(own.any.sa_family == AF_INET ? own.v4.sin_port : own.v6.sin6_port);
}

/* Where nobody listens on a port of this host, the kernel may pick that very port to dial from. */
static bool has_dialed_itself(int fd, const endpoint *target)
{
    endpoint own = own_end(fd);

    return own.length == target->length && memcmp(&own, target, own.length) == 0;
}

void socket_pin(int fd, const address *own)
{
    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, own->nic,
               (socklen_t)strnlen(own->nic, sizeof own->nic));
}

/* The port is left to connect, which can use one for many targets. */
static bool bind_source(int fd, const address *source)
{
    endpoint own = endpoint_at(source, 0);

    socket_pin(fd, source);
    set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(fd, &own.any, own.length) == 0;
}

int socket_dial(const endpoint *target)
{
    return socket_dial_from(NULL, target);
}

int socket_dial_from(const address *source, const endpoint *target)
{
    int fd = open_socket(target);

    if (fd < 0)
        return fd;
    if (source && !bind_source(fd, source))
        return close_with(fd, errno);
    if (connect(fd, &target->any, target->length) && errno != EINPROGRESS)
        return close_with(fd, errno);
    return has_dialed_itself(fd, target) ? close_with(fd, ECONNREFUSED) : fd;
}

/* TCP acknowledges a lone segment late, so a send buffer that holds only one waits for a timer
 * after each. A size that is set ends the kernel's tuning, but with huge segments that has reached
 * its limit already. The kernel doubles what it is given. */
void socket_fit_buffer(int fd)
{
    struct tcp_info info = {0};
    int has_bytes = 0;

    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) ||
        MIN(info.tcpi_advmss, info.tcpi_snd_mss) < HUGE_SEGMENT_BYTES ||
        getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &has_bytes, &(socklen_t){sizeof has_bytes}))
        return;

    int least_bytes = LEAST_BUFFERED_SEGMENTS * (int)info.tcpi_advmss;

    if (has_bytes < least_bytes)
        set_option(fd, SOL_SOCKET, SO_SNDBUF, least_bytes / 2);
}

int socket_accept(int listener)
{
    int fd = orphans_accept(listener, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0)
        socket_fit_buffer(fd);
    return fd;
}

bool socket_peer(int fd, endpoint *out)
{
    memset(out, 0, sizeof *out);
    out->length = sizeof out->local;
    return getpeername(fd, &out->any, &out->length) == 0;
}

bool socket_own_address(int fd, address *out)
{
    endpoint own = own_end(fd);

    return address_from_socket(&own.any, out);
}

int socket_take_error(int fd)
{
    int error = 0;

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

/* On a TCP socket, the kernel keeps that NIC's index where others keep their multicast NIC. */
static int arrival_index(int fd, int family)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in_pktinfo))] = {0};
    struct in_pktinfo arrival = {0};

    if (family == 6) {
        getsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &arrival.ipi_ifindex,
                   &(socklen_t){sizeof arrival.ipi_ifindex});
    } else if (set_option(fd, IPPROTO_IP, IP_PKTINFO, 1) &&
               !getsockopt(fd, IPPROTO_IP, IP_PKTOPTIONS, control, &(socklen_t){sizeof control})) {
        memcpy(&arrival, control + CMSG_LEN(0), sizeof arrival);
    }
    return arrival.ipi_ifindex;
}

bool socket_came_through(int fd, const address *own)
{
    struct ifreq device = {0};

    memcpy(device.ifr_name, own->nic, sizeof device.ifr_name);
    return !ioctl(fd, SIOCGIFINDEX, &device) &&
           device.ifr_ifindex == arrival_index(fd, own->family);
}

void socket_reset(int fd)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    (void)connect(fd, &nowhere, sizeof nowhere);
}

void socket_limit_silence(int fd, int64_t silence_ns)
{
    if (silence_ns >= FOREVER_NS)
        return;

    int64_t pause_s = MAX(silence_ns / KEEPALIVE_PROBES / SECOND_NS, 1);
    int64_t silence_ms = MAX(silence_ns / MILLISECOND_NS, 1);

    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)MIN(silence_ms, INT_MAX));
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, (int)MIN(pause_s, KEEPALIVE_MAX_S));
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, (int)MIN(pause_s, KEEPALIVE_MAX_S));
}

void socket_nudge(int fd, bool is_on)
{
    if (is_on) {
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    }
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, is_on);
}

/* After a call that moved nothing: 0 if it is worth another. */
static int await_progress(int fd, short event, int64_t deadline_ns)
{
    if (!errno_is_passing())
        return -errno;

    int64_t now_ns = clock_now_ns();

    if (now_ns >= deadline_ns)
        return -ETIMEDOUT;
    poll(&(struct pollfd){.fd = fd, .events = event}, 1, clock_wait_ms(now_ns, deadline_ns));
    return 0;
}

int socket_send_all(int fd, const void *bytes, size_t size, int64_t deadline_ns)
{
    int error = 0;

    for (size_t done = 0; done < size && !error;) {
        ssize_t sent = send(fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);

        if (sent < 0)
            error = await_progress(fd, POLLOUT, deadline_ns);
        else
            done += (size_t)sent;
    }
    return error;
}

int socket_receive_all(int fd, void *bytes, size_t size, int64_t deadline_ns)
{
    int error = 0;

    for (size_t done = 0; done < size && !error;) {
        ssize_t got = recv(fd, (char *)bytes + done, size - done, 0);

        if (got > 0)
            done += (size_t)got;
        else
            error = got ? await_progress(fd, POLLIN, deadline_ns) : -ECONNRESET;
    }
    return error;
}
