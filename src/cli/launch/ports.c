#include "cli/launch/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ATTEMPTS_MAX = 1000,
};

/* Takes *port, or any if that is 0. The socket never listens, so nothing can reach it. It binds
 * every address because torch's store does.
 *
 * Two sockets that both have SO_REUSEADDR may bind one port. So the option is set only after the
 * bind: that one is exclusive, and later ones succeed only if they ask to share. */
static int hold_port(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)*port)};
    socklen_t length = sizeof address;
    int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    if (bind(fd, (struct sockaddr *)&address, length) ||
        getsockname(fd, (struct sockaddr *)&address, &length) ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on)) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    *port = ntohs(address.sin_port);
    return fd;
}

plait_status ports_reserve(port_pair *out, fault *why)
{
    int cause = EADDRINUSE;

    for (int attempt = 0; attempt < ATTEMPTS_MAX && cause == EADDRINUSE; attempt++) {
        int port = 0;
        int first = hold_port(&port);
        if (first < 0) {
            cause = errno;
            break;
        }
        if (port < UINT16_MAX) {
            int second = hold_port(&(int){port + 1});
            if (second >= 0) {
                *out = (port_pair){port, {first, second}};
                return PLAIT_OK;
            }
            cause = errno;
        }
        close(first);
    }
    return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot reserve two neighbouring TCP ports: %s",
                     errno_text(cause));
}

void ports_release(port_pair *pair)
{
    close(pair->sockets[1]);
    close(pair->sockets[0]);
}
