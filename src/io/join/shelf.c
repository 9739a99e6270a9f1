#include "io/join/shelf.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KEY_BYTES_MAX = 64
};

static const char *whole_key(const shelf *self, const char *key, char whole[KEY_BYTES_MAX])
{
    snprintf(whole, KEY_BYTES_MAX, "%016" PRIx64 "/%s", self->start, key);
    return self->start ? whole : key;
}

plait_status shelf_put(const shelf *self, const char *key, const void *bytes, size_t size,
                       fault *why)
{
    const plait_config *config = self->config;
    char whole[KEY_BYTES_MAX];

    if (config->store_set(config->store, whole_key(self, key, whole), bytes, size) ==
        PLAIT_STORE_OK)
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_SYSTEM, "the store failed to set \"%s\" for %s", key,
                     card_text(self->own));
}

plait_status shelf_look(const shelf *self, const char *key, int wait_ms, shelved *out, fault *why)
{
    const plait_config *config = self->config;
    char whole[KEY_BYTES_MAX];
    plait_store_result result = config->store_get(config->store, whole_key(self, key, whole),
                                                  out->bytes, out->capacity, &out->size, wait_ms);

    out->found = result == PLAIT_STORE_OK;
    if (out->found || result == PLAIT_STORE_ABSENT)
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_SYSTEM, "the store failed to get \"%s\" for %s", key,
                     card_text(self->own));
}
