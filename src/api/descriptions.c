/* Names, sizes and the last error. */
#include "api/session.h"

#define QUOTE(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

_Thread_local fault last_error;

const char *plait_last_error(void)
{
    return last_error.text;
}

const char *plait_status_name(plait_status status)
{
    static const char *const names[STATUS_COUNT] = {
        "PLAIT_OK",
        "PLAIT_ERROR_ARGUMENT",
        "PLAIT_ERROR_MEMORY",
        "PLAIT_ERROR_SYSTEM",
        "PLAIT_ERROR_TIMEOUT",
        "PLAIT_ERROR_PEER",
        "PLAIT_ERROR_MISMATCH",
        "PLAIT_ERROR_ABORTED",
        "PLAIT_ERROR_NO_QUORUM",
        "PLAIT_ERROR_EVICTED",
    };

    return (unsigned)status < STATUS_COUNT ? names[status] : "unknown";
}

size_t plait_dtype_size(plait_dtype dtype)
{
    return dtype_size(dtype);
}

const char *plait_version(void)
{
    return VERSION_TEXT(PLAIT_VERSION_MAJOR, PLAIT_VERSION_MINOR, PLAIT_VERSION_PATCH);
}
