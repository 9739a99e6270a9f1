/* Text from traces, and figures, made fit for a terminal and HTML. Pure functions.
 *
 * A text that a macro yields lives until the end of the enclosing block. */
#ifndef PLAIT_CLI_REPORT_TEXT_H
#define PLAIT_CLI_REPORT_TEXT_H

#include "cli/text.h"

/* Copies any bytes as UTF-8 that a terminal only prints. What is invalid, a control or invisible
 * is spelt out, as \x1b or \u202e. What does not fit ends in "...". */
const char *tame_text_in(const char *text, char *buffer, size_t size);
#define tame_text(text) tame_text_in(text, (char[512]){0}, 512)

/* For an element's content or a quoted attribute. */
void html_write(const char *text, FILE *to);

/* To about three digits: "12.3 ms", "1.5 MiB", "49.8Mbit". */
const char *time_text_in(double time_us, char *buffer, size_t size);
#define time_text(time_us) time_text_in(time_us, (char[32]){0}, 32)
const char *bytes_text_in(double bytes, char *buffer, size_t size);
#define bytes_text(bytes) bytes_text_in(bytes, (char[32]){0}, 32)
const char *speed_text_in(double rate_bps, char *buffer, size_t size);
#define speed_text(rate_bps) speed_text_in(rate_bps, (char[32]){0}, 32)
/* "2026-12-25 18:04:09 UTC" */
const char *date_text_in(double unix_us, char *buffer, size_t size);
#define date_text(unix_us) date_text_in(unix_us, (char[32]){0}, 32)

/* "rank 2" or "ranks 0-3, 8", of those whose flags are set. */
const char *ranks_text_in(const bool *flags, int count, char *buffer, size_t size);
#define ranks_text(flags, count) ranks_text_in(flags, count, (char[96]){0}, 96)

#endif
