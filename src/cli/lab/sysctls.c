#include "cli/lab/sysctls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    HASH_BY_PORTS = 1,
    HASH_BY_FIELDS = 3,
    FIELDS_OF_A_FLOW = 0x37, /* both addresses, the protocol and both ports */
    HOPS_MAX = 255,          /* the usual 64 do not cross a large ring */
};

typedef struct sysctl {
    const char *name; /* under /proc/sys/net */
    int value;
} sysctl;

bool write_text(const char *path, const char *text, int flags)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0644);

    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    int cause = errno;
    close(fd);
    errno = cause;
    return written;
}

/* One that this kernel lacks belongs to a feature that it lacks, and is skipped. */
static plait_status set_all(const sysctl *list, size_t count, fault *why)
{
    for (size_t i = 0; i < count; i++) {
        char path[128], text[16];

        snprintf(path, sizeof path, "/proc/sys/net/%s", list[i].name);
        snprintf(text, sizeof text, "%d", list[i].value);
        if (!write_text(path, text, 0) && errno != ENOENT)
            return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot set %s in the lab: %s", path,
                             errno_text(errno));
    }
    return PLAIT_OK;
}

/* A new namespace copies the machine's own IPv4 settings, so even defaults are spelt out. */
static plait_status set_node(bool ipv6, bool forwards, fault *why)
{
    const sysctl list[] = {
        {"ipv4/ip_forward", forwards},
        {"ipv4/conf/default/forwarding", forwards},
        {"ipv6/conf/all/forwarding", forwards},
        {"ipv4/ip_default_ttl", HOPS_MAX},
        {"ipv6/conf/default/hop_limit", HOPS_MAX},
        /* An answer may come by another path than its question took. */
        {"ipv4/conf/all/rp_filter", 0},
        {"ipv4/conf/default/rp_filter", 0},
        {"ipv4/conf/all/send_redirects", 0},
        {"ipv4/conf/default/send_redirects", 0},
        /* A NIC speaks only for its own address. */
        {"ipv4/conf/all/arp_ignore", 1},
        {"ipv4/conf/all/arp_announce", 2},
        /* No link-local addresses, and nothing sent unasked. */
        {"ipv6/conf/default/disable_ipv6", !ipv6},
        {"ipv6/conf/default/addr_gen_mode", 1},
        {"ipv6/conf/default/accept_dad", 0},
        {"ipv6/conf/default/accept_ra", 0},
    };

    return set_all(list, COUNT_OF(list), why);
}

plait_status sysctls_set_closet(fault *why)
{
    static const sysctl list[] = {
        {"bridge/bridge-nf-call-arptables", 0},
        {"bridge/bridge-nf-call-iptables", 0},
        {"bridge/bridge-nf-call-ip6tables", 0},
    };

    return set_node(false, false, why) ? why->status : set_all(list, COUNT_OF(list), why);
}

plait_status sysctls_set_host(bool ipv6, bool forwards, fault *why)
{
    return set_node(ipv6, forwards, why);
}

plait_status sysctls_set_router(bool ipv6, int seed, fault *why)
{
    /* Hashing by ports reuses the random hash of the sender's socket, which survives a veth pair.
     * Every tier would then make the same choice, so it serves only where there is nothing else. */
    int policy = access("/proc/sys/net/ipv4/fib_multipath_hash_fields", F_OK) == 0 ? HASH_BY_FIELDS
                                                                                   : HASH_BY_PORTS;
    const sysctl list[] = {
        {"ipv4/fib_multipath_hash_fields", FIELDS_OF_A_FLOW},
        {"ipv6/fib_multipath_hash_fields", FIELDS_OF_A_FLOW},
        {"ipv4/fib_multipath_hash_policy", policy},
        {"ipv6/fib_multipath_hash_policy", policy},
        {"ipv4/fib_multipath_hash_seed", seed},
    };

    return set_node(ipv6, true, why) ? why->status : set_all(list, COUNT_OF(list), why);
}

plait_status sysctls_disable_ipv6(const char *device, fault *why)
{
    char name[64];

    snprintf(name, sizeof name, "ipv6/conf/%s/disable_ipv6", device);
    return set_all(&(sysctl){name, 1}, 1, why);
}
