#include "io/links/device.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The flags may lag behind the driver by a second, so they come second. */
bool device_has_carrier(const char *name)
{
    struct ethtool_value link = {.cmd = ETHTOOL_GLINK};
    struct ifreq request = {.ifr_data = (char *)&link};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return true;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);

    bool has_carrier = ioctl(fd, SIOCETHTOOL, &request) == 0
                           ? link.data
                           : ioctl(fd, SIOCGIFFLAGS, &request) || request.ifr_flags & IFF_RUNNING;

    close(fd);
    return has_carrier;
}

/* Unlike /sys, this file is always of the process's own network namespace. */
bool device_count_sent(const char *name, uint64_t *bytes)
{
    const int columns_before = 8;
    FILE *table = fopen("/proc/self/net/dev", "re");
    size_t length = strcspn(name, ":"); /* an alias counts as its device */
    char line[512], *at = NULL;

    if (!table)
        return false;
    while (!at && fgets(line, sizeof line, table)) {
        char *first = line + strspn(line, " ");

        if (strncmp(first, name, length) == 0 && first[length] == ':')
            at = first + length + 1;
    }
    fclose(table);
    for (int i = 0; at && i <= columns_before; i++)
        *bytes = strtoull(at, &at, 10);
    return at;
}
