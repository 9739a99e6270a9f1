/* Feeds any bytes to the reader of tenants files. What it accepts must be sound, and what it says
 * must name a line and hold no key.
 *
 * If the first byte is odd, the rest are edits to the words of a sound file, which reach past the
 * syntax. */
#include "cli/pool/tenants.h"

#include "fuzz.h"

/* No name may have a plus, so this is a key wherever it stands. */
#define KEY "hush+hush"

/* Words end at bars. Those of the last line, a comment, are there to be drawn on. */
static const char sound_file[] =
    "version|: |1|\n|tenants|:\n  |a|: |{|key|: |" KEY "|, |weight|: |0.5|}|\n  |b|:\n    |"
    "key_file|: |" KEY "2|\n    |quota|: |8M|\n|# |none|null|&x |*x|*|<<|--- |\"\\0\"|1e400|[|]||";

/* The path stands for the file's contents. */
static plait_status read_key_file(const tenants_source *from, const char *path, char *out,
                                  size_t *size, fault *why)
{
    (void)from, (void)why;
    *size = MIN(strlen(path), KEY_FILE_BYTES_MAX);
    memcpy(out, path, *size);
    return PLAIT_OK;
}

static void fuzz_file(const void *bytes, size_t size)
{
    static const secret reserved;
    tenants_source from = {"f", bytes, size, &reserved, {LOG_OFF, -1}, read_key_file};
    tenant_list made = {0};
    bool holds_keys = false;
    fault why;

    if (tenants_parse(&from, &made, &holds_keys, &why)) {
        require_line(why.text);
        require(!strstr(why.text, KEY));
        return;
    }
    require(made.count >= 1 && made.count <= TENANTS_MAX);
    for (const tenant *it = made.items; it < made.items + made.count; it++) {
        require(*it->name && !strpbrk(it->name, "\"\\\n") && it->share.weight > 0);
        for (const tenant *other = made.items; other < it; other++)
            require(strcmp(it->name, other->name) != 0 &&
                    key_fingerprint(&it->key) != key_fingerprint(&other->key));
    }
    tenants_free(&made);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char text[EDITED_MAX];

    if (size && data[0] & 1)
        fuzz_file(text, edit_words(sound_file, GROWS_NOWHERE, data + 1, size - 1, text));
    else if (size)
        fuzz_file(data + 1, size - 1);
    return 0;
}
