/* Words, numbers, sizes, durations and rates as people type them. Pure functions.
 *
 * A parser's message says what is wrong with the text; the caller adds where it came from. */
#ifndef PLAIT_BASE_UNITS_H
#define PLAIT_BASE_UNITS_H

#include <stdint.h>

#include "base/fault.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
/* Later than any real time, yet a few of them can be added without overflow. */
#define FOREVER_NS (INT64_MAX / 8)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Of a value that is not negative, without libm. */
static inline int64_t nearest_whole(double value)
{
    return (int64_t)(2 * value + 1) / 2;
}

/* Copies length characters, less the blanks at both ends. */
plait_status copy_trimmed(const char *text, size_t length, char *out, size_t size, fault *why);

/* One of the words, in any case. The message lists them, and names the nearest. */
plait_status parse_choice(const char *text, const char *const *choices, size_t count, size_t *index,
                          fault *why);

plait_status parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
                           fault *why);

/* "4096", "32K", "1.5 MiB", "2gb": K, M, G and T are powers of 1,024. */
plait_status parse_size(const char *text, size_t *bytes, fault *why);

/* "800ns", "5us", "500ms", "30s", "1.5 min", "2h"; "off" gives FOREVER_NS. A unit is required. */
plait_status parse_duration(const char *text, int64_t *duration_ns, fault *why);

/* "5us", "500ms", "30s". The text lives until the end of the enclosing block. */
const char *duration_text_in(int64_t duration_ns, char *buffer, size_t size);
#define duration_text(duration_ns) duration_text_in(duration_ns, (char[32]){0}, 32)

#define RATE_MAX_BPS 1e15

/* "25Gbit", "25 Gbps", "25Gb/s", "2.5G", "25GbE": K, M, G and T are powers of 1,000. Gives whole
 * bits a second, from 1 to RATE_MAX_BPS. A unit is required, and one of bytes is refused. */
plait_status parse_rate(const char *text, double *rate_bps, fault *why);

/* "25Gbit", "198.7Mbit": four digits at most. It lives until the end of the enclosing block. */
const char *rate_text_in(double rate_bps, char *buffer, size_t size);
#define rate_text(rate_bps) rate_text_in(rate_bps, (char[32]){0}, 32)

#endif
