#include "cli/report/text.h"

#include <string.h>
#include <time.h>

#include "base/units.h"

/* Controls, and what hides text, breaks its line or turns it round. */
static bool is_unruly(uint32_t character)
{
    static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                         {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x2069},
                                         {0xfeff, 0xfeff}, {0xfffe, 0xffff}};

    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

const char *tame_text_in(const char *text, char *buffer, size_t size)
{
    size_t used = 0, left = strnlen(text, size);

    while (left && used + sizeof "\\uffff..." <= size) {
        uint32_t character = (unsigned char)*text;
        size_t length = utf8_read(text, left, &character);

        if (length && !is_unruly(character)) {
            memcpy(buffer + used, text, length);
            used += length;
        } else {
            used += (size_t)snprintf(buffer + used, size - used, length > 1 ? "\\u%04x" : "\\x%02x",
                                     character);
        }
        text += MAX(length, 1);
        left -= MAX(length, 1);
    }
    snprintf(buffer + used, size - used, "%s", left ? "..." : "");
    return buffer;
}

void html_write(const char *text, FILE *to)
{
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            fprintf(to, "&#%d;", *text);
        else
            fputc(*text, to);
}

static const char *scaled(double amount, double step, const char *const *units, char *buffer,
                          size_t size)
{
    for (; amount >= step - 0.5 && units[1]; units++)
        amount /= step;
    snprintf(buffer, size, amount < 100 ? "%.3g%s" : "%.0f%s", amount, *units);
    return buffer;
}

const char *time_text_in(double time_us, char *buffer, size_t size)
{
    return scaled(time_us, 1000, (const char *[]){" us", " ms", " s", NULL}, buffer, size);
}

const char *bytes_text_in(double bytes, char *buffer, size_t size)
{
    return scaled(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", NULL}, buffer,
                  size);
}

const char *speed_text_in(double rate_bps, char *buffer, size_t size)
{
    return scaled(rate_bps, 1000, (const char *[]){"bit", "Kbit", "Mbit", "Gbit", "Tbit", NULL},
                  buffer, size);
}

const char *date_text_in(double unix_us, char *buffer, size_t size)
{
    time_t seconds = (time_t)(unix_us / 1e6);
    struct tm parts;

    if (!gmtime_r(&seconds, &parts) || !strftime(buffer, size, "%F %T UTC", &parts))
        snprintf(buffer, size, "an unknown time");
    return buffer;
}

const char *ranks_text_in(const bool *flags, int count, char *buffer, size_t size)
{
    int total = 0, listed = 0;

    for (int i = 0; i < count; i++)
        total += flags[i];

    size_t used = (size_t)snprintf(buffer, size, "rank%s", plural(total));
    for (int first = 0, last = 0; first < count; first = last + 1) {
        for (last = first; flags[last] && last + 1 < count && flags[last + 1];)
            last++;
        if (!flags[first])
            continue;
        if (used + sizeof ", 32766-32767 and 32768 more" > size) {
            snprintf(buffer + used, size - used, " and %d more", total - listed);
            break;
        }
        used += (size_t)snprintf(buffer + used, size - used, "%s %d", listed ? "," : "", first);
        if (last > first)
            used += (size_t)snprintf(buffer + used, size - used, "-%d", last);
        listed += last - first + 1;
    }
    return buffer;
}
