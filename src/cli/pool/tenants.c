/* Makes tenants of a file's tree. */
#include "cli/pool/tenants.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/spelling.h"
#include "cli/text.h"
#include "fabric/document.h"
#include "fabric/inside.h"

#define WEIGHT_MIN 0.001
#define WEIGHT_MAX 1e6

enum {
    TENANTS_VERSION = 1,
    /* Whoever sees a handshake can try keys against it at leisure. */
    SAFE_KEY_LENGTH = 16,
};

static const char tenant_form[] = "vision: {key_file: vision.key, weight: 2, quota: 8M}";

typedef struct parser {
    const tenants_source *from;
    tenant_list made;
    int lines[TENANTS_MAX];
    uint32_t fingerprints[TENANTS_MAX];
    bool holds_keys;
    int line; /* of what is being read, and so of any fault */
    fault *why;
} parser;

/* The document's reader quotes what it stumbles on, and that may be a key. */
static void withhold_quotes(const tenants_source *from, fault *why)
{
    char *quote = strstr(why->text, "; the line is:");

    if (*why->text == '"')
        fault_write(why, why->status, "a text is too long; a key may have %d characters",
                    KEY_LENGTH_MAX);
    else if (starts_with(why->text, "alias"))
        fault_write(why, why->status,
                    "an alias has no anchor before it; put a key that starts with * in quotes");
    else if (starts_with(why->text, "a second document"))
        fault_write(why, why->status, "a second document starts here; put all tenants in one");
    else if (quote)
        *quote = '\0';
    if (quote && memmem(from->bytes, from->size, "\xc2\xa0", 2))
        fault_append(why, "; the file has no-break spaces, so replace those with plain ones");
}

static plait_status refuse_word(parser *self, const char *word, const char *const *words,
                                size_t count)
{
    const char *nearest = spelling_nearest(word, words, count);

    if (strcmp(word, "<<") == 0)
        return refuse(self->why, "merge keys (<<) are not read; give each value its own alias");
    if (strpbrk(word, ":="))
        return refuse(self->why, "a colon and a space must follow each word, as in \"%s: \"",
                      words[0]);
    if (nearest)
        return refuse(self->why, "unknown word \"%s\"; did you mean %s?", shown_text(word),
                      nearest);
    fault_write(self->why, PLAIT_ERROR_ARGUMENT, "an unknown word");
    for (size_t i = 0; i < count; i++)
        fault_append(self->why, "%s %s", i ? "," : "; the words here are", words[i]);
    return PLAIT_ERROR_ARGUMENT;
}

/* Sorts a map's values by its known words. Those that it lacks stay NULL. */
static plait_status sort_values(parser *self, const node *map, const char *const *words,
                                size_t count, const node **values)
{
    for (const node *word = map->first; word; word = word->next->next) {
        size_t i = 0;

        self->line = word->line;
        while (i < count && strcmp(word->text, words[i]) != 0)
            i++;
        if (i == count)
            return refuse_word(self, word->text, words, count);
        if (values[i])
            return refuse(self->why, "%s is given twice; it was first on line %d", words[i],
                          values[i]->line);
        values[i] = word->next;
    }
    return PLAIT_OK;
}

/* ---- A tenant's values ---- */

/* Line ends after a key come from an editor or from echo, and the shell drops them too. */
static plait_status take_key(parser *self, char *text, size_t length, tenant *out)
{
    while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        length--;
    text[length] = '\0';
    if (!length)
        return refuse(self->why, "its key is empty");
    if (length > KEY_LENGTH_MAX)
        return refuse(self->why, "its key has more than %d characters", KEY_LENGTH_MAX);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ')
            return refuse(self->why, "its key must be one line of UTF-8 text, with no tabs");
    if (*text == ' ' || text[length - 1] == ' ')
        return refuse(self->why, "its key starts or ends with a space; remove that");
    if (length < SAFE_KEY_LENGTH)
        log_write(&self->from->log, LOG_WARN,
                  "%.256s:%d: tenant %s's key could be guessed; give it at least %d characters",
                  self->from->name, self->line, out->name, SAFE_KEY_LENGTH);
    out->key = key_from_text(text);
    return PLAIT_OK;
}

static plait_status read_key(parser *self, const node *key, const node *key_file, tenant *out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char text[KEY_FILE_BYTES_MAX + 1] = "";
    size_t length = 0;

    if (!key == !key_file)
        return refuse(self->why, key ? "it has both key and key_file; keep one"
                                     : "it has no key; add key_file or key");
    self->line = (key ? key : key_file)->line;
    if (key && key->kind != NODE_TEXT)
        return refuse(self->why, "its key is %s; put one that starts with a sign in quotes",
                      key->kind == NODE_EMPTY ? "empty" : "not a single value");
    if (key) {
        self->holds_keys = true;
        snprintf(text, sizeof text, "%s", key->text);
        return take_key(self, text, strlen(text), out);
    }
    if (key_file->kind != NODE_TEXT || !*key_file->text)
        return refuse(self->why, "its key_file must be a path, such as vision.key");
    if (self->from->read_key_file(self->from, key_file->text, text, &length, self->why))
        return self->why->status;

    size_t skipped = starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    return take_key(self, text + skipped, length - skipped, out);
}

/* In braces "weight: 1,5" has a second word, which is refused. */
static plait_status read_weight(parser *self, const node *weight, double *out)
{
    char *end = NULL;

    self->line = weight->line;
    *out = strtod(weight->text, &end);
    if (*end || strpbrk(weight->text, "xX") || !(*out >= WEIGHT_MIN && *out <= WEIGHT_MAX))
        return refuse(self->why, "its weight must be a number from %g to %.0f, such as 2 or 0.5",
                      WEIGHT_MIN, WEIGHT_MAX);
    return PLAIT_OK;
}

static plait_status read_quota(parser *self, const node *quota, const char *name, size_t *out)
{
    self->line = quota->line;
    if (strcasecmp(quota->text, "none") == 0)
        return PLAIT_OK;
    if (parse_size(quota->text, out, self->why))
        return refuse(self->why, "its quota must be a size up to 1024T, such as 8M, or none");
    if (*out && *out < booking_bytes(3, 1, CHUNK_BYTES_MIN))
        log_write(&self->from->log, LOG_WARN,
                  "%.256s:%d: tenant %s's quota of %zu bytes is too small for any lease; is a unit "
                  "such as M missing?",
                  self->from->name, self->line, name, *out);
    return PLAIT_OK;
}

/* Callers name their keys by fingerprint, so no two may share one. */
static plait_status check_key_is_new(parser *self, const tenant *added)
{
    const secret *reserved = self->from->operator_key;
    uint32_t fingerprint = key_fingerprint(&added->key);

    if (fingerprint == key_fingerprint(reserved))
        return refuse(self->why, "its key %s PLAIT_POOL_KEY, which is the operator's; change it",
                      memcmp(&added->key, reserved, sizeof(secret))
                          ? "by chance has the fingerprint of"
                          : "is the same as");
    for (int i = 0; i < self->made.count; i++)
        if (fingerprint == self->fingerprints[i])
            return refuse(self->why, "its key %s that of %s, on line %d; change one",
                          memcmp(&added->key, &self->made.items[i].key, sizeof(secret))
                              ? "by chance has the fingerprint of"
                              : "is the same as",
                          self->made.items[i].name, self->lines[i]);
    self->fingerprints[self->made.count] = fingerprint;
    return PLAIT_OK;
}

static plait_status read_values(parser *self, const node *name, tenant *out)
{
    static const char *const words[] = {"key", "key_file", "weight", "quota"};
    const node *values[COUNT_OF(words)] = {0};

    if (name->next->kind != NODE_MAP)
        return refuse(self->why, "it must be a map, as in %s", tenant_form);
    if (sort_values(self, name->next, words, COUNT_OF(words), values))
        return PLAIT_ERROR_ARGUMENT;
    self->line = name->line;
    if (read_key(self, values[0], values[1], out) || check_key_is_new(self, out) ||
        (values[2] && read_weight(self, values[2], &out->share.weight)) ||
        (values[3] && read_quota(self, values[3], out->name, &out->share.quota_bytes)))
        return self->why->status;
    return PLAIT_OK;
}

/* ---- The file ---- */

static plait_status read_tenant(parser *self, const node *name)
{
    tenant added = {.share = {.weight = 1, .quota_bytes = SIZE_MAX}};

    self->line = name->line;
    if (self->made.count == TENANTS_MAX)
        return refuse(self->why, "a pool may have at most %d tenants", TENANTS_MAX);
    if (name_check("tenant", name->text, sizeof added.name, self->why))
        return refuse(self->why,
                      "a tenant's name has 1 to %zu letters, digits and \"_\", and after the first "
                      "also \".\" and \"-\"",
                      sizeof added.name - 1);
    for (int i = 0; i < self->made.count; i++)
        if (strcmp(self->made.items[i].name, name->text) == 0)
            return refuse(self->why, "tenant %s is given twice; it was first on line %d",
                          name->text, self->lines[i]);
    snprintf(added.name, sizeof added.name, "%s", name->text);
    if (read_values(self, name, &added))
        return fault_set(self->why, self->why->status, "tenant %s: %s", added.name,
                         self->why->text);
    self->lines[self->made.count] = name->line;
    self->made.items[self->made.count++] = added;
    return PLAIT_OK;
}

/* Comes before all else, since a later version may have words that this one does not know. */
static plait_status check_version(parser *self, const node *root)
{
    for (const node *word = root->first; word; word = word->next->next) {
        int64_t version = 0;

        if (strcmp(word->text, "version") != 0)
            continue;
        self->line = word->line;
        if (parse_integer(word->next->text, 1, INT_MAX, &version, self->why))
            return refuse(self->why, "that is not a version; write version: %d", TENANTS_VERSION);
        if (version > TENANTS_VERSION)
            return refuse(
                self->why,
                "the file has version %d, and this plait reads only version %d; upgrade plait",
                (int)version, TENANTS_VERSION);
    }
    return PLAIT_OK;
}

static plait_status read_root(parser *self, const node *root)
{
    static const char *const words[] = {"version", "tenants"};
    const node *values[COUNT_OF(words)] = {0};
    bool is_empty = !root || root->kind == NODE_EMPTY;

    self->line = is_empty ? 1 : root->line;
    if (is_empty || root->kind != NODE_MAP)
        return refuse(self->why, "the file is %s; it needs \"version: %d\" and \"tenants:\"",
                      is_empty ? "empty" : "not a map", TENANTS_VERSION);
    if (check_version(self, root) || sort_values(self, root, words, COUNT_OF(words), values))
        return PLAIT_ERROR_ARGUMENT;
    self->line = root->line;
    if (!values[0])
        return refuse(self->why, "the file has no version; add the line \"version: %d\"",
                      TENANTS_VERSION);

    const node *all = values[1];
    self->line = all ? all->line : root->line;
    if (!all || all->kind != NODE_MAP || !all->first)
        return refuse(self->why, "\"tenants:\" must be followed by indented lines such as %s",
                      tenant_form);
    for (const node *name = all->first; name; name = name->next->next)
        if (read_tenant(self, name))
            return self->why->status;
    return PLAIT_OK;
}

plait_status tenants_parse(const tenants_source *from, tenant_list *out, bool *holds_keys,
                           fault *why)
{
    parser self = {.from = from, .made.items = calloc(TENANTS_MAX, sizeof(tenant)), .why = why};
    document tree = {0};

    if (!self.made.items)
        return fault_no_memory(why);

    plait_status status = document_read(from->bytes, from->size, &tree, &self.line, why);
    if (status)
        withhold_quotes(from, why);
    else
        status = read_root(&self, tree.root);
    document_clear(&tree);
    if (status) {
        tenants_free(&self.made);
        return fault_set(why, status, "%.256s:%d: %s", from->name, self.line, why->text);
    }
    *out = self.made;
    *holds_keys = self.holds_keys;
    return PLAIT_OK;
}

plait_status tenants_make_default(const secret *key, tenant_list *out, fault *why)
{
    tenant *only = malloc(sizeof *only);

    if (!only)
        return fault_no_memory(why);
    *only = (tenant){"default", *key, {.weight = 1, .quota_bytes = SIZE_MAX}};
    *out = (tenant_list){only, 1};
    return PLAIT_OK;
}

void tenants_free(tenant_list *self)
{
    free(self->items);
    *self = (tenant_list){0};
}
