#include "io/join/nodelist.h"

#include <string.h>

static bool append(char *name, size_t size, const char *text, size_t length)
{
    if (strlen(name) + length >= size)
        return false;
    strncat(name, text, length);
    return true;
}

bool nodelist_first(const char *nodes, char *name, size_t size)
{
    name[0] = '\0';
    for (;;) {
        size_t plain = strcspn(nodes, "[], ");

        if (!append(name, size, nodes, plain))
            return false;
        nodes += plain;
        if (*nodes != '[')
            return *name && *nodes != ']';
        nodes++;

        size_t digits = strspn(nodes, "0123456789"), inside = strspn(nodes, "0123456789,-");

        if (!digits || nodes[inside] != ']' || !append(name, size, nodes, digits))
            return false;
        nodes += inside + 1;
    }
}
