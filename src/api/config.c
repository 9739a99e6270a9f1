#include "api/config.h"

#include <string.h>

#include "base/units.h"

/* No release will have so large a config, so a greater size was never set. */
#define CONFIG_BYTES_MAX (4 * KIB)

plait_status config_read(const void *given, config_form form, void *out, fault *why)
{
    size_t bytes = 0;

    if (!given)
        return PLAIT_OK;
    memcpy(&bytes, given, sizeof bytes);
    if (bytes < form.first_bytes || bytes > CONFIG_BYTES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "start the config from %s", form.initializer);
    for (size_t at = form.bytes; at < bytes; at++) {
        if (((const char *)given)[at])
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "the config sets a field of a newer plait than this library, which "
                             "is %s; load a newer one",
                             plait_version());
    }
    memcpy(out, given, MIN(bytes, form.bytes));
    return PLAIT_OK;
}
