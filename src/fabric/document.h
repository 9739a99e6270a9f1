/* A YAML or JSON file as a tree of texts, lists and maps. The caller owns the struct.
 *
 * An alias shares the children of its anchor, so a walk of bounded depth stays bounded. */
#ifndef PLAIT_FABRIC_DOCUMENT_H
#define PLAIT_FABRIC_DOCUMENT_H

#include <stdbool.h>

#include "base/units.h"

#define DOCUMENT_BYTES_MAX (64 * MIB)

typedef enum node_kind {
    NODE_EMPTY, /* nothing, ~ or null; it has its text all the same */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP, /* its children are keys and values in turn */
} node_kind;

typedef struct node {
    node_kind kind;
    int line;
    const char *text;          /* empty for a list or a map */
    struct node *first, *next; /* its first child, and its parent's next */
} node;

typedef struct document {
    const node *root; /* NULL if the file holds only comments */
    struct document_block *blocks;
} document;

/* On failure it gives the line at fault, which the message does not name. */
plait_status document_read(const void *bytes, size_t size, document *out, int *line, fault *why);
void document_clear(document *self);

#endif
