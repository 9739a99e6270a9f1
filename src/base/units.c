#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/spelling.h"

typedef struct unit {
    const char *spellings[5];
    double factor;
} unit;

static const unit size_units[] = {
    {{"", "b"}, 1},
    {{"k", "kb", "kib"}, 0x1p10},
    {{"m", "mb", "mib"}, 0x1p20},
    {{"g", "gb", "gib"}, 0x1p30},
    {{"t", "tb", "tib"}, 0x1p40},
};

static const unit duration_units[] = {
    {{"ns"}, 1},
    {{"us", "\u00b5s", "\u03bcs"}, 1e3},
    {{"ms"}, 1e6},
    {{"s", "sec", "secs", "second", "seconds"}, 1e9},
    {{"m", "min", "mins", "minute", "minutes"}, 60e9},
    {{"h", "hour", "hours"}, 3600e9},
};

static const char *const rate_prefixes[] = {"", "K", "M", "G", "T"};
static const char *const bit_words[] = {"bit",     "bits",     "bit/s", "bits/s",
                                        "bit/sec", "bits/sec", "be",    "e"};
/* These count bytes if they start with a capital B. */
static const char *const b_words[] = {"b", "bps", "b/s", "b/sec"};
static const char *const byte_words[] = {"byte", "bytes", "byte/s", "bytes/s",
                                         "ib",   "ib/s",  "ibps"};

static const char blanks[] = " \t\r\n";

static bool is_word(const char *text, const char *word)
{
    size_t length = strlen(word);

    text += strspn(text, blanks);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, blanks)];
}

static bool is_any_word(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_word(text, words[i]))
            return true;
    return false;
}

/* Not strtod: that follows the program's locale, and takes signs, hexadecimal and "nan". */
static const char *read_decimal(const char *text, double *value)
{
    double digits = 0, scale = 1;
    bool any = false, fraction = false;

    for (text += strspn(text, blanks);; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
        } else if (*text >= '0' && *text <= '9') {
            digits = digits * 10 + (*text - '0');
            scale *= fraction ? 10 : 1;
            any = true;
        } else {
            *value = digits / scale;
            return any ? text : NULL;
        }
    }
}

static bool read_quantity(const char *text, const unit *units, size_t count, double *value)
{
    const char *rest = read_decimal(text, value);

    for (const unit *u = units; rest && u < units + count; u++) {
        for (size_t i = 0; i < COUNT_OF(u->spellings) && u->spellings[i]; i++) {
            if (is_word(rest, u->spellings[i])) {
                *value *= u->factor;
                return true;
            }
        }
    }
    return false;
}

plait_status copy_trimmed(const char *text, size_t length, char *out, size_t size, fault *why)
{
    for (; length && strchr(blanks, *text); length--)
        text++;
    while (length && strchr(blanks, text[length - 1]))
        length--;
    if (length >= size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.*s\" has more than %zu characters",
                         (int)MIN(length, 64), text, size - 1);
    memcpy(out, text, length);
    out[length] = '\0';
    return PLAIT_OK;
}

plait_status parse_choice(const char *text, const char *const *choices, size_t count, size_t *index,
                          fault *why)
{
    char word[64];
    plait_status status = copy_trimmed(text, strlen(text), word, sizeof word, why);

    if (status)
        return status;
    for (*index = 0; *index < count; ++*index)
        if (strcasecmp(word, choices[*index]) == 0)
            return PLAIT_OK;

    const char *nearest = spelling_nearest(word, choices, count);

    fault_write(why, PLAIT_ERROR_ARGUMENT, "\"%s\" is not one of", word);
    for (size_t i = 0; i < count; i++)
        fault_append(why, "%s %s", i ? "," : "", choices[i]);
    if (nearest)
        fault_append(why, "; did you mean %s?", nearest);
    return PLAIT_ERROR_ARGUMENT;
}

plait_status parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                           fault *why)
{
    char *end = NULL;

    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || !is_word(end, "") || errno || number < least || number > most)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                         least, most);
    *value = number;
    return PLAIT_OK;
}

plait_status parse_size(const char *text, size_t *bytes, fault *why)
{
    double value = 0;

    if (!read_quantity(text, size_units, COUNT_OF(size_units), &value))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a size; write one such as 4096, 32K or 16M", text);
    if (!(value <= 0x1p50))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is more than 1024T", text);
    *bytes = (size_t)value;
    return PLAIT_OK;
}

plait_status parse_duration(const char *text, int64_t *duration_ns, fault *why)
{
    double value = (double)FOREVER_NS;

    if (!is_word(text, "off") &&
        !read_quantity(text, duration_units, COUNT_OF(duration_units), &value))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a duration; write a number and a unit, such as 30s or "
                         "500ms, or write off",
                         text);
    *duration_ns = value < (double)FOREVER_NS ? nearest_whole(value) : FOREVER_NS;
    return PLAIT_OK;
}

const char *duration_text_in(int64_t duration_ns, char *buffer, size_t size)
{
    int64_t ms = duration_ns / MILLISECOND_NS;

    if (!ms && duration_ns % MICROSECOND_NS)
        snprintf(buffer, size, "%" PRId64 "ns", duration_ns);
    else if (!ms && duration_ns)
        snprintf(buffer, size, "%" PRId64 "us", duration_ns / MICROSECOND_NS);
    else if (ms % 1000)
        snprintf(buffer, size, "%" PRId64 "ms", ms);
    else
        snprintf(buffer, size, "%" PRId64 "s", ms / 1000);
    return buffer;
}

/* Steps over K, M, G or T, and gives its factor. */
static double read_rate_prefix(const char **text)
{
    double factor = 1;

    for (size_t i = 1; i < COUNT_OF(rate_prefixes); i++) {
        factor *= 1000;
        if (strncasecmp(*text, rate_prefixes[i], 1) == 0) {
            ++*text;
            return factor;
        }
    }
    return 1;
}

static plait_status refuse_rate(const char *text, fault *why)
{
    return fault_set(why, PLAIT_ERROR_ARGUMENT,
                     "\"%.64s\" is not a rate; write one such as 200Mbit or 2.5Gbit", text);
}

plait_status parse_rate(const char *text, double *rate_bps, fault *why)
{
    double value = 0;
    const char *rest = read_decimal(text, &value);

    if (!rest)
        return refuse_rate(text, why);
    rest += strspn(rest, blanks);
    if (!*rest)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a rate; add a unit, such as 25Gbit", text);
    value *= read_rate_prefix(&rest);
    rest += strspn(rest, blanks);

    bool short_b = is_any_word(rest, b_words, COUNT_OF(b_words));
    if ((short_b && *rest == 'B') || is_any_word(rest, byte_words, COUNT_OF(byte_words)))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" counts bytes, and rates count bits; write one such as 25Gbit, "
                         "with 8 bits to a byte",
                         text);
    if (*rest && !short_b && !is_any_word(rest, bit_words, COUNT_OF(bit_words)))
        return refuse_rate(text, why);
    if (!(value >= 1 && value <= RATE_MAX_BPS))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is not a rate from 1bit to %s", text,
                         rate_text(RATE_MAX_BPS));
    *rate_bps = (double)nearest_whole(value);
    return PLAIT_OK;
}

/* Not %g: that follows the program's locale. */
const char *rate_text_in(double rate_bps, char *buffer, size_t size)
{
    double value = rate_bps > 0 ? MIN(rate_bps, 1e30) : 0;
    size_t prefix = 0;
    int decimals = 0, scale = 1;

    for (; value >= 999.95 && prefix + 1 < COUNT_OF(rate_prefixes); prefix++)
        value /= 1000;
    for (; decimals < 3 && value * scale < 999.95; decimals++)
        scale *= 10;

    int64_t digits = nearest_whole(value * scale);
    for (; decimals && digits % 10 == 0; decimals--) {
        digits /= 10;
        scale /= 10;
    }
    snprintf(buffer, size, "%" PRId64 "%s%.*d%sbit", digits / scale, decimals ? "." : "", decimals,
             (int)(digits % scale), rate_prefixes[prefix]);
    return buffer;
}
