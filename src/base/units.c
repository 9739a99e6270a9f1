#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    {{"us"}, 1e3},
    {{"ms"}, 1e6},
    {{"s", "sec", "secs", "second", "seconds"}, 1e9},
    {{"m", "min", "mins", "minute", "minutes"}, 60e9},
    {{"h", "hour", "hours"}, 3600e9},
};

static const char blanks[] = " \t\r\n";

static bool is_word(const char *text, const char *word)
{
    size_t length = strlen(word);

    text += strspn(text, blanks);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, blanks)];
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
    *duration_ns = value < (double)FOREVER_NS ? (int64_t)value : FOREVER_NS;
    return PLAIT_OK;
}

const char *duration_text_in(int64_t duration_ns, char *buffer, size_t size)
{
    int64_t ms = duration_ns / MILLISECOND_NS;

    if (ms % 1000)
        snprintf(buffer, size, "%" PRId64 "ms", ms);
    else
        snprintf(buffer, size, "%" PRId64 "s", ms / 1000);
    return buffer;
}
