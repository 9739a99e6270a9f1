/* A NIC's address, and an endpoint that a socket can bind or dial. Values and pure functions. */
#ifndef PLAIT_IO_JOIN_ADDRESS_H
#define PLAIT_IO_JOIN_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    NIC_NAME_MAX = 16, /* with the final zero */
    ENDPOINT_TEXT_MAX = 64,
};

typedef struct address {
    uint8_t family; /* 4 or 6 */
    uint8_t prefix_bits;
    uint8_t bytes[16]; /* IPv4 uses four, and the rest are zero */
    char nic[NIC_NAME_MAX];
    bool shared; /* several hosts have it; the roster works this out */
    /* Another NIC of the host is in its subnet, so the routing table cannot tell the two apart. */
    bool twinned;
    bool porous; /* such a NIC may answer ARP for it */
} address;

/* The end of a warning about such NICs. */
#define ARP_ADVICE                                                                                 \
    "which wastes links; set the sysctls net.ipv4.conf.all.arp_ignore to 1 and arp_announce to 2"

typedef struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t length;
} endpoint;

/* A literal of either family. */
bool address_parse(const char *text, address *out);
/* False for other families. IPv4 that is mapped into IPv6 comes out as IPv4. */
bool address_from_socket(const struct sockaddr *from, address *out);

size_t address_size(const address *self);
/* Orders by family and bytes alone. */
int address_compare(const address *a, const address *b);
bool address_is_loopback(const address *self);
bool address_is_link_local(const address *self);
/* Whether it means this host, and only this one, to other hosts. */
bool address_is_distinct(const address *self);
bool address_subnet_holds(const address *self, const address *other);

endpoint endpoint_at(const address *host, uint16_t port);
/* Splits "HOST:PORT" or "[IPV6]:PORT". The port may be 0. */
bool endpoint_split(const char *text, char *host, size_t host_size, uint16_t *port);
/* Such a text whose host is a literal. */
bool endpoint_parse(const char *text, endpoint *out);
/* An abstract Unix socket, which leaves no file behind. */
endpoint endpoint_local(uint64_t id);

/* "198.18.0.1" and "198.18.0.1:40003". The text lives until the end of the enclosing block. */
const char *address_text_in(const address *self, char *buffer);
const char *endpoint_text_in(const endpoint *self, char *buffer);
#define address_text(self) address_text_in(self, (char[ENDPOINT_TEXT_MAX]){0})
#define endpoint_text(self) endpoint_text_in(self, (char[ENDPOINT_TEXT_MAX]){0})

#endif
