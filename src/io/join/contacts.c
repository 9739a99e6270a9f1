#include "io/join/contacts.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"

/* Cuts "HOST", "HOST:PORT", "[HOST]" or "[HOST]:PORT" in two. An IPv6 address needs its brackets
 * only before a port. */
static bool split(char *text, const char **host, const char **port)
{
    char *colon = strrchr(text, ':'), *bracket = strchr(text, ']');

    *host = text;
    *port = NULL;
    if (*text == '[') {
        if (!bracket || (bracket[1] && bracket + 1 != colon))
            return false;
        *host = text + 1;
        *port = bracket[1] ? colon + 1 : NULL;
        *bracket = '\0';
    } else if (colon && colon == strchr(text, ':')) {
        *port = colon + 1;
        *colon = '\0';
    }
    return **host && !strpbrk(*host, "[]/ \t\r\n");
}

static bool read_contact(const char *item, size_t length, const settings *options, uint16_t port,
                         launch *out)
{
    char text[sizeof out->master];
    const char *host = NULL, *digits = NULL;
    int64_t master_port = port - 1;
    fault ignored;

    for (; length && *item == ' '; length--)
        item++;
    while (length && item[length - 1] == ' ')
        length--;
    if (length >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)length, item);
    if (!split(text, &host, &digits) ||
        (digits && parse_integer(digits, 1, UINT16_MAX - 1, &master_port, &ignored)))
        return false;
    *out = (launch){0};
    snprintf(out->master, sizeof out->master, "%s", strcmp(host, "localhost") ? host : "127.0.0.1");
    launch_set_port(out, options, (uint16_t)(master_port + 1));
    return true;
}

plait_status contacts_read(const settings *options, uint16_t port, launch out[CONTACTS_MAX],
                           size_t *count, fault *why)
{
    size_t read = 0;

    for (const char *item = options->join; item; read++) {
        size_t length = strcspn(item, ",");

        if (read == CONTACTS_MAX)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "PLAIT_JOIN: the list has more than %d hosts; a few are enough",
                             CONTACTS_MAX);
        if (!read_contact(item, length, options, port, &out[read]))
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "PLAIT_JOIN: \"%.*s\" is not a host, or a host and the job's "
                             "MASTER_PORT; write a list such as gpu0,gpu1:29500,[fd00::2]:29500",
                             (int)MIN(length, 64), item);
        item = item[length] ? item + length + 1 : NULL;
    }
    *count = read;
    return PLAIT_OK;
}
