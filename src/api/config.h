/* Reads the public structs that begin with their own size, whichever release's header the program
 * was built with. Pure. */
#ifndef PLAIT_API_CONFIG_H
#define PLAIT_API_CONFIG_H

#include "base/fault.h"

/* A field that was added later would lie in the padding, which older programs leave unwritten. */
#define CONFIG_ENDS_WITH(type, field)                                                              \
    _Static_assert(sizeof(type) == offsetof(type, field) + sizeof((type){0}.field),                \
                   #type " has no padding at its end")

typedef struct config_form {
    size_t bytes, first_bytes; /* in this release, and in the first */
    const char *initializer;   /* the name of its macro */
} config_form;

/* Writes the fields that the given config has, if any, over the defaults in out. */
plait_status config_read(const void *given, config_form form, void *out, fault *why);

#endif
