/* What may be a name or an address. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/inside.h"

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

/* Escapes also reveal what looks right and is not, such as a no-break space. */
const char *shown_text_in(const char *text, char *buffer, size_t size)
{
    size_t used = 0;

    for (; *text && used + sizeof "\\xff..." <= size; text++)
        used +=
            (size_t)snprintf(buffer + used, size - used,
                             *text >= ' ' && *text <= '~' ? "%c" : "\\x%02x", (unsigned char)*text);
    snprintf(buffer + used, size - used, "%s", *text ? "..." : "");
    return buffer;
}

plait_status name_check(const char *kind, const char *name, size_t size, fault *why)
{
    size_t length = strnlen(name, size);

    if (!length)
        return refuse(why, "%s name is empty", kind);
    if (length == size)
        return refuse(why, "%s name \"%s\" has more than %zu characters", kind, shown_text(name),
                      size - 1);
    if (name[strspn(name, name_characters)] || *name == '-' || *name == '.')
        return refuse(why,
                      "%s name \"%s\" is not allowed; use letters, digits, \"_\", and after the "
                      "first also \".\" and \"-\"",
                      kind, shown_text(name));
    return PLAIT_OK;
}

/* -1 unless the text is a few digits and no more. */
static long small_number(const char *text)
{
    size_t length = strspn(text, "0123456789");

    return length && length <= 5 && !text[length] ? strtol(text, NULL, 10) : -1;
}

/* Gives the number of bits in the address, or 0 if it is none. */
static int respell(const char *text, size_t length, char out[INET6_ADDRSTRLEN])
{
    char bare[INET6_ADDRSTRLEN] = "";
    struct in6_addr bits;

    if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
        text++;
        length -= 2;
    }
    if (length >= sizeof bare)
        return 0;
    memcpy(bare, text, length);
    if (inet_pton(AF_INET, bare, &bits) == 1) {
        inet_ntop(AF_INET, &bits, out, INET6_ADDRSTRLEN);
        return 32;
    }
    if (inet_pton(AF_INET6, bare, &bits) != 1)
        return 0;
    if (IN6_IS_ADDR_V4MAPPED(&bits))
        inet_ntop(AF_INET, &bits.s6_addr[12], out, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &bits, out, INET6_ADDRSTRLEN);
    return 128;
}

bool address_respell(const char *text, char out[FABRIC_ADDRESS_MAX])
{
    size_t length = strcspn(text, "/");
    int bits = respell(text, length, out);
    long prefix = text[length] ? small_number(text + length + 1) : 0;

    return bits && prefix >= 0 && prefix <= bits;
}

bool address_and_port_respell(const char *text, char out[FABRIC_ADDRESS_MAX])
{
    const char *colon = strrchr(text, ':');
    long port = colon ? small_number(colon + 1) : -1;
    char address[INET6_ADDRSTRLEN];

    if (port < 1 || port > UINT16_MAX)
        return false;

    /* Without brackets, the last group of an IPv6 address would pass for a port. */
    int bits = respell(text, (size_t)(colon - text), address);
    if (!bits || (bits == 128 && *text != '['))
        return false;
    snprintf(out, FABRIC_ADDRESS_MAX, strchr(address, ':') ? "[%s]:%hu" : "%s:%hu", address,
             (uint16_t)port);
    return true;
}
