#include "base/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fault_write(fault *out, plait_status status, const char *format, ...)
{
    char text[FAULT_TEXT_MAX] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(out->text, text, sizeof text);
    out->status = status;
}

void fault_append(fault *out, const char *format, ...)
{
    size_t used = strlen(out->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
    va_end(arguments);
}

void fault_import(fault *out, plait_status status, const void *text, size_t length)
{
    const unsigned char *bytes = text;
    size_t used = 0;

    for (; used < length && used < sizeof out->text - 1 && bytes[used]; used++)
        out->text[used] = (char)(bytes[used] < ' ' || bytes[used] == 0x7f ? '?' : bytes[used]);
    out->text[used] = '\0';
    out->status = status;
}

const char *errno_text_in(int number, char *buffer, size_t size)
{
    return strerror_r(number, buffer, size);
}
