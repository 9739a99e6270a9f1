#include "io/join/address.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool address_parse(const char *text, address *out)
{
    address parsed = {.family = strchr(text, ':') ? 6 : 4};

    if (inet_pton(parsed.family == 4 ? AF_INET : AF_INET6, text, parsed.bytes) != 1)
        return false;
    parsed.prefix_bits = (uint8_t)(8 * address_size(&parsed));
    *out = parsed;
    return true;
}

bool address_from_socket(const struct sockaddr *from, address *out)
{
    const struct sockaddr_in *v4 = (const void *)from;
    const struct sockaddr_in6 *v6 = (const void *)from;
    address found = {.family = 4};

    if (from->sa_family == AF_INET) {
        memcpy(found.bytes, &v4->sin_addr, 4);
    } else if (from->sa_family != AF_INET6) {
        return false;
    } else if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr)) {
        memcpy(found.bytes, v6->sin6_addr.s6_addr + 12, 4);
    } else {
        found.family = 6;
        memcpy(found.bytes, &v6->sin6_addr, 16);
    }
    found.prefix_bits = (uint8_t)(8 * address_size(&found));
    *out = found;
    return true;
}

size_t address_size(const address *self)
{
    return self->family == 4 ? 4 : 16;
}

int address_compare(const address *a, const address *b)
{
    return a->family != b->family ? a->family - b->family
                                  : memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

bool address_is_loopback(const address *self)
{
    return self->family == 4 ? self->bytes[0] == 127
                             : memcmp(self->bytes, &in6addr_loopback, 16) == 0;
}

bool address_is_link_local(const address *self)
{
    return self->family == 4 ? self->bytes[0] == 169 && self->bytes[1] == 254
                             : self->bytes[0] == 0xfe && (self->bytes[1] & 0xc0) == 0x80;
}

bool address_is_distinct(const address *self)
{
    return !self->shared && !address_is_loopback(self) && !address_is_link_local(self);
}

bool address_subnet_holds(const address *self, const address *other)
{
    size_t whole = self->prefix_bits / 8, rest = self->prefix_bits % 8;

    return self->family == other->family && memcmp(self->bytes, other->bytes, whole) == 0 &&
           (!rest || (self->bytes[whole] ^ other->bytes[whole]) >> (8 - rest) == 0);
}

endpoint endpoint_at(const address *host, uint16_t port)
{
    endpoint made;

    memset(&made, 0, sizeof made);
    if (host->family == 4) {
        made.v4.sin_family = AF_INET;
        made.v4.sin_port = htons(port);
        memcpy(&made.v4.sin_addr, host->bytes, 4);
        made.length = sizeof made.v4;
    } else {
        made.v6.sin6_family = AF_INET6;
        made.v6.sin6_port = htons(port);
        memcpy(&made.v6.sin6_addr, host->bytes, 16);
        made.length = sizeof made.v6;
    }
    return made;
}

bool endpoint_split(const char *text, char *host, size_t host_size, uint16_t *port)
{
    bool has_brackets = *text == '[';
    const char *start = text + has_brackets,
               *end = start + strcspn(start, has_brackets ? "]" : ":");
    size_t length = (size_t)(end - start);

    if (!*end || end[has_brackets] != ':' || !length || length >= host_size)
        return false;

    const char *digits = end + has_brackets + 1;
    unsigned long number = strtoul(digits, NULL, 10);

    if (!*digits || digits[strspn(digits, "0123456789")] || number > UINT16_MAX)
        return false;
    memcpy(host, start, length);
    host[length] = '\0';
    *port = (uint16_t)number;
    return true;
}

bool endpoint_parse(const char *text, endpoint *out)
{
    char literal[ENDPOINT_TEXT_MAX];
    address host;
    uint16_t port = 0;

    if (!endpoint_split(text, literal, sizeof literal, &port) || !address_parse(literal, &host))
        return false;
    *out = endpoint_at(&host, port);
    return true;
}

endpoint endpoint_local(uint64_t id)
{
    endpoint made = {.local.sun_family = AF_UNIX};
    int length =
        snprintf(made.local.sun_path + 1, sizeof made.local.sun_path - 1, "plait-%016" PRIx64, id);

    made.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return made;
}

const char *address_text_in(const address *self, char *buffer)
{
    return inet_ntop(self->family == 4 ? AF_INET : AF_INET6, self->bytes, buffer, INET6_ADDRSTRLEN);
}

const char *endpoint_text_in(const endpoint *self, char *buffer)
{
    address host;

    if (!address_from_socket(&self->any, &host))
        snprintf(buffer, ENDPOINT_TEXT_MAX, "@%.32s", self->local.sun_path + 1);
    else
        snprintf(buffer, ENDPOINT_TEXT_MAX, host.family == 4 ? "%s:%u" : "[%s]:%u",
                 address_text(&host),
                 ntohs(self->any.sa_family == AF_INET ? self->v4.sin_port : self->v6.sin6_port));
    return buffer;
}
