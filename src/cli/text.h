/* Small help with text that several commands need: UTF-8, JSON and wording. For any thread. */
#ifndef PLAIT_CLI_TEXT_H
#define PLAIT_CLI_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 character that the bytes start with, or 0 if they start with none. */
size_t utf8_read(const char *bytes, size_t size, uint32_t *character);

/* The first member of what a command prints as JSON. Keys may be added within a version. */
#define JSON_VERSION "\"version\": 1"

/* With its quotes. A byte that is not UTF-8 is spelt out, as \xff. */
void json_write_text(const char *text, FILE *to);
/* So that it reads back as the same number, which must be finite. */
void json_write_number(double number, FILE *to);

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

#endif
