/* The part of the caller's store that belongs to one start.
 *
 * A store may outlive a job, as torchrun's does. So rank 0 names each start in the key "start", and
 * that name stands before all other keys. For the thread that joins. */
#ifndef PLAIT_IO_JOIN_SHELF_H
#define PLAIT_IO_JOIN_SHELF_H

#include "io/join/card.h"

typedef struct shelf {
    const plait_config *config;
    const card *own;
    uint64_t start; /* rank 0's process number, or 0 for the store's top level */
} shelf;

/* The size may come out as more than the capacity. */
typedef struct shelved {
    uint8_t *bytes;
    size_t capacity, size;
    bool found;
} shelved;

plait_status shelf_put(const shelf *self, const char *key, const void *bytes, size_t size,
                       fault *why);
/* Asks once. The store need not wait. */
plait_status shelf_look(const shelf *self, const char *key, int wait_ms, shelved *out, fault *why);

#define shelf_malformed(key, why)                                                                  \
    fault_set(why, PLAIT_ERROR_SYSTEM,                                                             \
              "the store's value for \"%s\" is not plait's; give plait a prefix of its own", key)

#endif
