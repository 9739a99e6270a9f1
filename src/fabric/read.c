/* Makes a fabric of a file's tree. */
#include <limits.h>
#include <string.h>

#include "base/spelling.h"
#include "fabric/document.h"
#include "fabric/file.h"
#include "fabric/inside.h"

typedef struct reader {
    fabric *graph;
    int line; /* of what is being read, and so of any fault */
    fault *why;
} reader;

typedef plait_status (*item_reader)(reader *self, const node *item);

static const char *const link_form = "{between: [h0/eth0, tor], rate: 25Gbit}";
static const char *const aggregator_form = "{at: tor, address: \"198.18.1.254:7400\"}";

static bool is_scalar(const node *it)
{
    return it->kind == NODE_TEXT || it->kind == NODE_EMPTY;
}

static bool is_given(const node *it)
{
    return it && it->kind != NODE_EMPTY;
}

/* Where a text is expected, "null" is one too: it may be a name. */
static plait_status expect(reader *self, const node *it, node_kind kind, const char *what,
                           const char *example)
{
    static const char *const kinds[] = {
        [NODE_TEXT] = "a single value", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};

    self->line = it->line;
    if (it->kind == kind || it->kind == NODE_EMPTY)
        return PLAIT_OK;
    return refuse(self->why, "%s must be %s, such as %s", what, kinds[kind], example);
}

static plait_status refuse_key(reader *self, const char *key, const char *const *keys, size_t count)
{
    const char *nearest = spelling_nearest(key, keys, count);

    if (strcmp(key, "<<") == 0)
        return refuse(self->why, "merge keys (<<) are not read; give each value its own alias, as "
                                 "in rate: *fast");
    fault_write(self->why, PLAIT_ERROR_ARGUMENT, "unknown key \"%s\"", shown_text(key));
    if (nearest)
        fault_append(self->why, "; did you mean %s?", nearest);
    for (size_t i = 0; !nearest && i < count; i++)
        fault_append(self->why, "%s %s", i ? "," : "; the keys here are", keys[i]);
    return PLAIT_ERROR_ARGUMENT;
}

/* Sorts a map's values by its known keys. Those that it lacks stay NULL. */
static plait_status read_keys(reader *self, const node *map, const char *const *keys, size_t count,
                              const node **values)
{
    for (const node *key = map->first; key; key = key->next->next) {
        size_t i = 0;

        if (expect(self, key, NODE_TEXT, "a key", keys[0]))
            return PLAIT_ERROR_ARGUMENT;
        while (i < count && strcmp(key->text, keys[i]) != 0)
            i++;
        if (i == count)
            return refuse_key(self, key->text, keys, count);
        if (values[i])
            return refuse(self->why, "%s is given twice; it was first on line %d", keys[i],
                          values[i]->line);
        values[i] = key->next;
    }
    self->line = map->line;
    return PLAIT_OK;
}

/* Visits a list's items, or a map's keys. */
static plait_status read_each(reader *self, const node *parent, item_reader read)
{
    plait_status status = PLAIT_OK;

    for (const node *item = parent->first; item && !status;) {
        status = read(self, item);
        item = parent->kind == NODE_MAP ? item->next->next : item->next;
    }
    return status;
}

static plait_status read_bare_nic(reader *self, const node *name)
{
    if (expect(self, name, NODE_TEXT, "a NIC in a list",
               "eth0; with addresses, write {eth0: 198.18.1.1}"))
        return PLAIT_ERROR_ARGUMENT;
    return fabric_add_nic(self->graph, name->text, "", self->why);
}

static plait_status read_nic(reader *self, const node *name)
{
    const node *address = name->next;

    if (expect(self, address, NODE_TEXT, "a NIC's address", "198.18.1.1 or \"fd00::1\"") ||
        expect(self, name, NODE_TEXT, "a NIC's name", "eth0"))
        return PLAIT_ERROR_ARGUMENT;
    return fabric_add_nic(self->graph, name->text, is_given(address) ? address->text : "",
                          self->why);
}

static plait_status read_host(reader *self, const node *name)
{
    const node *nics = name->next;
    plait_status status = expect(self, name, NODE_TEXT, "a host's name", "h0");

    if (!status)
        status = fabric_add_host(self->graph, name->text, self->why);
    if (status)
        return status;
    if (nics->kind == NODE_TEXT)
        return refuse(self->why,
                      "host %s must have NICs, such as {eth0: 198.18.1.1} or [eth0, eth1]",
                      name->text);
    return read_each(self, nics, nics->kind == NODE_MAP ? read_nic : read_bare_nic);
}

static plait_status read_switch(reader *self, const node *name)
{
    if (expect(self, name, NODE_TEXT, "a switch's name", "tor"))
        return PLAIT_ERROR_ARGUMENT;
    return fabric_add_switch(self->graph, name->text, self->why);
}

static plait_status read_link_values(reader *self, const node *const ends[2], const node *rate,
                                     const node *latency, fabric_link *out)
{
    int line = self->line;

    for (int i = 0; i < 2; i++) {
        self->line = ends[i]->line;
        if (fabric_parse_end(self->graph, ends[i]->text, &out->ends[i], self->why))
            return PLAIT_ERROR_ARGUMENT;
    }
    self->line = line;
    if (!is_given(rate))
        return refuse(self->why, "it has no rate; add one, such as rate: 25Gbit");
    if (expect(self, rate, NODE_TEXT, "its rate", "25Gbit") ||
        parse_rate(shown_text(rate->text), &out->rate_bps, self->why))
        return PLAIT_ERROR_ARGUMENT;
    if (is_given(latency) && expect(self, latency, NODE_TEXT, "its latency", "5us"))
        return PLAIT_ERROR_ARGUMENT;
    if (is_given(latency) && parse_duration(latency->text, &out->latency_ns, self->why))
        return refuse(self->why, "\"%s\" is not a latency; write a number and a unit, such as 5us",
                      shown_text(latency->text));
    self->line = line;
    return PLAIT_OK;
}

static plait_status read_link(reader *self, const node *item)
{
    static const char *const keys[] = {"between", "rate", "latency"};
    const node *values[COUNT_OF(keys)] = {0};
    fabric_link added = {.latency_ns = FABRIC_LATENCY_NS};

    if (expect(self, item, NODE_MAP, "a link", link_form) ||
        read_keys(self, item, keys, COUNT_OF(keys), values))
        return PLAIT_ERROR_ARGUMENT;

    const node *a = values[0] && values[0]->kind == NODE_LIST ? values[0]->first : NULL;
    const node *b = a ? a->next : NULL;
    if (!b || b->next || !is_scalar(a) || !is_scalar(b))
        return refuse(self->why, "a link must be between two ends, as in %s", link_form);
    if (read_link_values(self, (const node *[]){a, b}, values[1], values[2], &added))
        return refuse(self->why, "link %s - %s: %s", shown_text(a->text), shown_text(b->text),
                      self->why->text);
    return fabric_add_link(self->graph, added, self->why);
}

static plait_status read_aggregator(reader *self, const node *name)
{
    static const char *const keys[] = {"at", "address"};
    const node *values[COUNT_OF(keys)] = {0};
    fabric_aggregator added = {0};

    if (expect(self, name, NODE_TEXT, "an aggregator's name", "a0") ||
        name_check("aggregator", name->text, sizeof added.name, self->why) ||
        expect(self, name->next, NODE_MAP, "an aggregator", aggregator_form) ||
        read_keys(self, name->next, keys, COUNT_OF(keys), values))
        return PLAIT_ERROR_ARGUMENT;

    const node *at = values[0], *address = values[1];
    if (!at || !*at->text)
        return refuse(self->why, "aggregator %s must be at one switch or host, as in %s",
                      name->text, aggregator_form);
    added.host = fabric_find_host(self->graph, at->text);
    added.hub = fabric_find_switch(self->graph, at->text);
    if (added.host == FABRIC_NONE && added.hub == FABRIC_NONE) {
        self->line = at->line;
        fault_write(self->why, PLAIT_ERROR_ARGUMENT,
                    "aggregator %s is at \"%s\", which is no switch or host", name->text,
                    shown_text(at->text));
        fabric_suggest(self->graph, at->text, self->why);
        return PLAIT_ERROR_ARGUMENT;
    }
    if (address &&
        expect(self, address, NODE_TEXT, "an aggregator's address", "\"198.18.1.254:7400\""))
        return PLAIT_ERROR_ARGUMENT;
    self->line = name->line;
    snprintf(added.name, sizeof added.name, "%s", name->text);
    /* What is cut stays too long to be an address. */
    snprintf(added.address, sizeof added.address, "%s", is_given(address) ? address->text : "");
    return fabric_add_aggregator(self->graph, added, self->why);
}

/* Comes before all else, since a later version may have keys that this one does not know. */
static plait_status check_version(reader *self, const node *root)
{
    for (const node *key = root->first; key; key = key->next->next) {
        int64_t version = 0;

        if (strcmp(key->text, "version") != 0)
            continue;
        self->line = key->line;
        if (parse_integer(key->next->text, 1, INT_MAX, &version, self->why))
            return refuse(self->why, "\"%s\" is not a version; write version: %d",
                          shown_text(key->next->text), FILE_VERSION);
        if (version > FILE_VERSION)
            return refuse(
                self->why,
                "the file has version %d, and this plait reads only version %d; upgrade plait",
                (int)version, FILE_VERSION);
    }
    return PLAIT_OK;
}

static plait_status finish(reader *self, const node *root, const node *hosts)
{
    int stranded = 0;
    plait_status status = fabric_finish_blaming(self->graph, &stranded, self->why);
    const node *name = hosts ? hosts->first : NULL;

    while (name && stranded--)
        name = name->next->next;
    self->line = name ? name->line : root->line;
    return status;
}

static plait_status read_root(reader *self, const node *root)
{
    /* In the order in which they are read, since the later refer to the earlier. */
    static const char *const keys[] = {"hosts", "switches", "links", "aggregators", "version"};
    static const struct {
        node_kind kind;
        item_reader read;
        const char *example;
    } sections[] = {
        {NODE_MAP, read_host, "{h0: {eth0: 198.18.1.1}}"},
        {NODE_LIST, read_switch, "[tor1, tor2]"},
        {NODE_LIST, read_link, "[{between: [h0/eth0, tor], rate: 25Gbit}]"},
        {NODE_MAP, read_aggregator, "{a0: {at: tor}}"},
    };
    const node *values[COUNT_OF(keys)] = {0};
    plait_status status = PLAIT_OK;

    self->line = is_given(root) ? root->line : 1;
    if (!root || root->kind != NODE_MAP)
        return refuse(self->why, "%s; a fabric has the keys version, hosts, switches and links",
                      is_given(root) ? "the file is not a map" : "the file is empty");
    if (check_version(self, root) || read_keys(self, root, keys, COUNT_OF(keys), values))
        return PLAIT_ERROR_ARGUMENT;
    if (!values[COUNT_OF(sections)])
        return refuse(self->why, "the file has no version; add the line \"version: %d\"",
                      FILE_VERSION);
    for (size_t i = 0; !status && i < COUNT_OF(sections); i++) {
        if (values[i])
            status = expect(self, values[i], sections[i].kind, keys[i], sections[i].example);
        if (values[i] && !status)
            status = read_each(self, values[i], sections[i].read);
    }
    return status ? status : finish(self, root, values[0]);
}

plait_status fabric_parse(const char *name, const void *bytes, size_t size, fabric **out,
                          fault *why)
{
    reader self = {.why = why};
    document tree = {0};
    plait_status status = document_read(bytes, size, &tree, &self.line, why);

    if (!status)
        status = fabric_create(&self.graph, why);
    if (!status)
        status = read_root(&self, tree.root);
    document_clear(&tree);
    if (status) {
        fabric_free(self.graph);
        return fault_set(why, status, "%.256s:%d: %s", name, self.line, why->text);
    }
    *out = self.graph;
    return PLAIT_OK;
}
