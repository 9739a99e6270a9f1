/* Growing arrays, and hash tables of places in them. All zeros is an empty table.
 *
 * A table holds no keys: it offers the places that were added under a hash, and its owner compares
 * what lies there. */
#ifndef PLAIT_FABRIC_TABLE_H
#define PLAIT_FABRIC_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct table {
    struct table_slot *slots;
    size_t size, count;
} table;

uint32_t table_hash(const char *text);

/* False when memory has run out. */
bool table_add(table *self, uint32_t hash, int place);
/* The next place with this hash, or -1. The cursor starts at 0. */
int table_next(const table *self, uint32_t hash, size_t *cursor);
void table_clear(table *self);

/* The array with room for one item more, or NULL, which leaves it as it was. Its capacity follows
 * from its count, so it must have started as NULL and grown only in this way. */
void *array_with_room(void *items, int count, size_t item_size);

#endif
