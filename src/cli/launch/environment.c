#include "cli/launch/environment.h"

#include <stdio.h>
#include <stdlib.h>

#include <sodium.h>

enum {
    KEY_BYTES = 32,
};

static int set_number(const char *name, int value)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    return setenv(name, text, 1);
}

static plait_status make_key(fault *why)
{
    unsigned char key[KEY_BYTES];
    char text[2 * KEY_BYTES + 1];

    if (sodium_init() < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "libsodium cannot start, so no key can be made");
    randombytes_buf(key, sizeof key);
    sodium_bin2hex(text, sizeof text, key, sizeof key);
    return setenv("PLAIT_KEY", text, 1) ? fault_no_memory(why) : PLAIT_OK;
}

plait_status environment_set_job(fault *why)
{
    const char *key = getenv("PLAIT_KEY");

    if (setenv("PYTHONUNBUFFERED", "1", 0))
        return fault_no_memory(why);
    return key && *key ? PLAIT_OK : make_key(why);
}

plait_status environment_set_rank(const rank_place *place, fault *why)
{
    if (set_number("RANK", place->rank) || set_number("WORLD_SIZE", place->size) ||
        set_number("LOCAL_RANK", place->local_rank) ||
        set_number("LOCAL_WORLD_SIZE", place->local_size) ||
        setenv("MASTER_ADDR", place->master_addr, 1) ||
        set_number("MASTER_PORT", place->master_port) ||
        (place->join && setenv("PLAIT_JOIN", place->join, 1)))
        return fault_no_memory(why);
    return PLAIT_OK;
}

plait_status environment_set_launcher(const char *master_addr, int master_port, fault *why)
{
    if (unsetenv("RANK") || unsetenv("WORLD_SIZE") || unsetenv("LOCAL_RANK") ||
        unsetenv("LOCAL_WORLD_SIZE") || setenv("MASTER_ADDR", master_addr, 1) ||
        set_number("MASTER_PORT", master_port))
        return fault_no_memory(why);
    return PLAIT_OK;
}
