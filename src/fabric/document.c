#include "fabric/document.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "fabric/inside.h"
#include "fabric/table.h"

enum {
    DEPTH_MAX = 8,       /* a fabric needs 4 */
    NODES_MAX = 1 << 23, /* a link takes 9, and a NIC 2 */
    TEXT_BYTES_MAX = 1024,
    DIRECTIVES_MAX = 100,
    BLOCK_BYTES = 1 << 16,
};

typedef struct document_block {
    struct document_block *older;
    size_t used;
    char bytes[BLOCK_BYTES];
} document_block;

typedef struct anchor {
    const char *name;
    const node *at;
} anchor;

typedef struct grower {
    document made;
    node *open[DEPTH_MAX],
        *last[DEPTH_MAX]; /* lists and maps not yet closed; their last children */
    int depth, node_count, anchor_count;
    anchor *anchors;
    table by_name;
} grower;

void document_clear(document *self)
{
    for (document_block *older; self->blocks; self->blocks = older) {
        older = self->blocks->older;
        free(self->blocks);
    }
    self->root = NULL;
}

/* NULL when memory has run out. */
static void *store(document *self, const void *bytes, size_t size)
{
    if (!self->blocks || self->blocks->used + size > BLOCK_BYTES) {
        document_block *block = malloc(sizeof *block);

        if (!block)
            return NULL;
        block->older = self->blocks;
        block->used = 0;
        self->blocks = block;
    }

    void *copy = memcpy(self->blocks->bytes + self->blocks->used, bytes, size);
    self->blocks->used += (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    return copy;
}

static plait_status store_text(document *self, const yaml_char_t *text, size_t length,
                               const char **out, fault *why)
{
    if (length > TEXT_BYTES_MAX)
        return refuse(why, "\"%s\" is longer than %d bytes", shown_text((const char *)text),
                      TEXT_BYTES_MAX);
    if (memchr(text, 0, length))
        return refuse(why, "a text holds a zero byte");
    *out = store(self, text, length + 1);
    return *out ? PLAIT_OK : fault_no_memory(why);
}

static anchor *find_anchor(const grower *self, const char *name)
{
    uint32_t hash = table_hash(name);
    size_t cursor = 0;

    for (int at; self->anchors && (at = table_next(&self->by_name, hash, &cursor)) >= 0;)
        if (strcmp(self->anchors[at].name, name) == 0)
            return &self->anchors[at];
    return NULL;
}

/* A later anchor of the same name takes over. */
static plait_status set_anchor(grower *self, const yaml_char_t *name, const node *at, fault *why)
{
    anchor *known = find_anchor(self, (const char *)name), added = {.at = at};

    if (known) {
        known->at = at;
        return PLAIT_OK;
    }

    plait_status status =
        store_text(&self->made, name, strlen((const char *)name), &added.name, why);
    if (status)
        return status;

    anchor *anchors = array_with_room(self->anchors, self->anchor_count, sizeof *anchors);
    if (anchors)
        self->anchors = anchors;
    if (!anchors || !table_add(&self->by_name, table_hash(added.name), self->anchor_count))
        return fault_no_memory(why);
    anchors[self->anchor_count++] = added;
    return PLAIT_OK;
}

static plait_status add_node(grower *self, node fresh, const yaml_char_t *anchor_name, bool opens,
                             fault *why)
{
    if (!self->depth && self->made.root && self->made.root->kind != NODE_EMPTY)
        return fresh.kind == NODE_EMPTY
                   ? PLAIT_OK
                   : refuse(why, "a second document starts here; a file holds one fabric");
    if (opens && self->depth == DEPTH_MAX)
        return refuse(why, "lists and maps are nested more than %d deep", DEPTH_MAX);
    if (self->node_count++ == NODES_MAX)
        return refuse(why, "the file has more than %d keys and values", NODES_MAX);

    node *added = store(&self->made, &fresh, sizeof fresh);
    if (!added)
        return fault_no_memory(why);
    if (self->depth) {
        node **last = &self->last[self->depth - 1];

        *(*last ? &(*last)->next : &self->open[self->depth - 1]->first) = added;
        *last = added;
    } else {
        self->made.root = added;
    }
    if (opens) {
        self->open[self->depth] = added;
        self->last[self->depth++] = NULL;
    }
    return anchor_name ? set_anchor(self, anchor_name, added, why) : PLAIT_OK;
}

static plait_status add_scalar(grower *self, const yaml_event_t *event, int line, fault *why)
{
    static const char *const nothings[] = {"", "~", "null", "Null", "NULL"};
    node fresh = {.kind = NODE_TEXT, .line = line};
    plait_status status = store_text(&self->made, event->data.scalar.value,
                                     event->data.scalar.length, &fresh.text, why);

    if (status)
        return status;
    for (size_t i = 0;
         event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && i < COUNT_OF(nothings); i++)
        if (strcmp(fresh.text, nothings[i]) == 0)
            fresh.kind = NODE_EMPTY;
    return add_node(self, fresh, event->data.scalar.anchor, false, why);
}

static plait_status add_alias(grower *self, const char *name, int line, fault *why)
{
    const anchor *known = find_anchor(self, name);

    if (!known)
        return refuse(why, "alias *%s has no anchor before it", shown_text(name));
    for (int i = 0; i < self->depth; i++)
        if (self->open[i] == known->at)
            return refuse(why, "alias *%s lies within its own anchor", shown_text(name));
    return add_node(self, (node){known->at->kind, line, known->at->text, known->at->first, NULL},
                    NULL, false, why);
}

static plait_status take_event(grower *self, const yaml_event_t *event, int line, fault *why)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(self, event, line, why);
    case YAML_ALIAS_EVENT:
        return add_alias(self, (const char *)event->data.alias.anchor, line, why);
    case YAML_SEQUENCE_START_EVENT:
        return add_node(self, (node){.kind = NODE_LIST, .line = line, .text = ""},
                        event->data.sequence_start.anchor, true, why);
    case YAML_MAPPING_START_EVENT:
        return add_node(self, (node){.kind = NODE_MAP, .line = line, .text = ""},
                        event->data.mapping_start.anchor, true, why);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        self->depth -= self->depth > 0;
        return PLAIT_OK;
    default:
        return PLAIT_OK;
    }
}

static int line_at(const char *bytes, size_t offset)
{
    int line = 1;

    for (size_t i = 0; i < offset; i++)
        line += bytes[i] == '\n';
    return line;
}

static void quote_line(const char *bytes, size_t size, int line, fault *why)
{
    char text[96] = "";
    size_t at = 0, length = 0;

    for (; at < size && line > 1; at++)
        line -= bytes[at] == '\n';
    while (at < size && bytes[at] == ' ')
        at++;
    while (at < size && length + 1 < sizeof text && bytes[at] != '\r' && bytes[at] != '\n')
        text[length++] = bytes[at++];
    if (length)
        fault_append(why, "; the line is: %s", shown_text(text));
}

static plait_status explain(const yaml_parser_t *parser, const char *bytes, size_t size, int *line,
                            fault *why)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return fault_no_memory(why);
    if (parser->error == YAML_READER_ERROR) {
        *line = line_at(bytes, MIN(parser->problem_offset, size));
        return refuse(why, "%s; save the file as UTF-8 text", parser->problem);
    }
    *line = (int)parser->problem_mark.line + 1;
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return refuse(why, "YAML allows no tab here; use spaces");
    fault_write(why, PLAIT_ERROR_ARGUMENT, "bad YAML: %s", parser->problem);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        fault_append(why, " %s that starts on line %zu", parser->context,
                     parser->context_mark.line + 1);
    if (parser->encoding == YAML_UTF8_ENCODING)
        quote_line(bytes, size, *line, why);
    return PLAIT_ERROR_ARGUMENT;
}

/* libyaml compares each %TAG with all before it, and reports nothing until it has read them all.
 * In UTF-16 a zero follows the percent sign. */
static plait_status check_size(const char *bytes, size_t size, fault *why)
{
    int directives = 0;

    if (size > DOCUMENT_BYTES_MAX)
        return refuse(why, "the file is larger than %zu MiB", DOCUMENT_BYTES_MAX / MIB);
    for (size_t i = 0; i + 2 < size; i++)
        directives += bytes[i] == '%' && bytes[i + 1 + !bytes[i + 1]] == 'T';
    if (directives > DIRECTIVES_MAX)
        return refuse(why, "the file has more than %d %%TAG directives", DIRECTIVES_MAX);
    return PLAIT_OK;
}

plait_status document_read(const void *bytes, size_t size, document *out, int *line, fault *why)
{
    plait_status status = check_size(bytes, size, why);
    grower self = {0};
    yaml_parser_t parser;

    *line = 1;
    if (status)
        return status;
    if (!yaml_parser_initialize(&parser))
        return fault_no_memory(why);
    yaml_parser_set_input_string(&parser, size ? bytes : "", size);
    for (bool ended = false; !status && !ended;) {
        yaml_event_t event;

        if (!yaml_parser_parse(&parser, &event)) {
            status = explain(&parser, bytes, size, line, why);
            break;
        }
        *line = (int)event.start_mark.line + 1;
        ended = event.type == YAML_STREAM_END_EVENT;
        status = take_event(&self, &event, *line, why);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    table_clear(&self.by_name);
    free(self.anchors);
    if (status)
        document_clear(&self.made);
    else
        *out = self.made;
    return status;
}
