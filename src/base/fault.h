/* A status together with the sentence that explains it. The caller owns the struct. */
#ifndef PLAIT_BASE_FAULT_H
#define PLAIT_BASE_FAULT_H

#include <plait/plait.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    FAULT_TEXT_MAX = 640, /* with the final zero; longer text is cut */
    STATUS_COUNT = PLAIT_ERROR_EVICTED + 1,
};

typedef struct fault {
    plait_status status;
    char text[FAULT_TEXT_MAX];
} fault;

/* The arguments may point into out->text, to wrap a cause in its context. */
void fault_write(fault *out, plait_status status, const char *format, ...) PRINTF_LIKE(3);
void fault_append(fault *out, const char *format, ...) PRINTF_LIKE(2);

/* Writes the fault and yields its status. A macro, so that analysers see which status that is. */
#define fault_set(out, status, ...) (fault_write(out, status, __VA_ARGS__), (plait_status)(status))
#define fault_no_memory(out) fault_set(out, PLAIT_ERROR_MEMORY, "out of memory")

/* Takes text that came from another process: any length, and any bytes. */
void fault_import(fault *out, plait_status status, const void *text, size_t length);

/* strerror for any thread. The text lives until the end of the enclosing block. */
const char *errno_text_in(int number, char *buffer, size_t size);
#define errno_text(number) errno_text_in(number, (char[96]){0}, 96)

#endif
