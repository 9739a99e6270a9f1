#include "cli/text.h"

#include <stdlib.h>

size_t utf8_read(const char *bytes, size_t size, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = (unsigned char)bytes[0];
    size_t length = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t found = length == 1 ? first : first & (0xffu >> length);

    if (!length || length > size)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        found = found << 6 | (bytes[i] & 0x3f);
    }
    if (found < least[length] || found > 0x10ffff || (found >= 0xd800 && found <= 0xdfff))
        return 0;
    *character = found;
    return length;
}

void json_write_text(const char *text, FILE *to)
{
    const char *end = text + strlen(text);

    fputc('"', to);
    while (text < end) {
        uint32_t character = (unsigned char)*text;
        size_t length = utf8_read(text, (size_t)(end - text), &character);

        if (!length)
            fprintf(to, "\\\\x%02x", character);
        else if (character < ' ' || (character >= 0x7f && character <= 0x9f))
            fprintf(to, "\\u%04x", character);
        else if (character == '"' || character == '\\')
            fprintf(to, "\\%c", *text);
        else
            fwrite(text, 1, length, to);
        text += length ? length : 1;
    }
    fputc('"', to);
}

void json_write_number(double number, FILE *to)
{
    char text[32];

    snprintf(text, sizeof text, "%.15g", number);
    if (strtod(text, NULL) != number)
        snprintf(text, sizeof text, "%.17g", number);
    fputs(text, to);
}
