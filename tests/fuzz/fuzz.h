/* What the fuzzers share. */
#ifndef PLAIT_TESTS_FUZZ_FUZZ_H
#define PLAIT_TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* An error of the file "f" gives a line, and is printable. */
static inline void require_line(const char *error)
{
    require(strncmp(error, "f:", 2) == 0 && error[2] >= '1' && error[2] <= '9');
    for (const char *at = error; *at; at++)
        require(*at >= ' ' && *at <= '~');
}

/* ---- Edits to the words of a sound text, which reach past its syntax ---- */

enum {
    WORDS_MAX = 128,
    WORD_MAX = 256,
    EDITED_MAX = WORDS_MAX * WORD_MAX,
};

/* Where a word may get a new byte. */
typedef enum growth {
    GROWS_NOWHERE,
    GROWS_AT_END,
    GROWS_INSIDE, /* before its last, which may be a quote */
} growth;

static inline void grow_word(char *word, growth where, uint8_t byte)
{
    size_t used = strlen(word), kept = where == GROWS_INSIDE;

    if (used < kept || used + 2 > WORD_MAX)
        return;
    memmove(word + used - kept + 1, word + used - kept, kept + 1);
    word[used - kept] = (char)byte;
}

/* Words end at bars. An edit is a word's place, and the place of the word that replaces it or else
 * a new byte. Returns the length of the text. */
static inline size_t edit_words(const char *sound, growth where, const uint8_t *edits, size_t size,
                                char out[EDITED_MAX])
{
    char *copy = strdup(sound), words[WORDS_MAX][WORD_MAX];
    const char *originals[WORDS_MAX];
    size_t count = 0, length = 0;

    require(copy);
    for (char *rest = copy; rest; count++) {
        require(count < WORDS_MAX);
        originals[count] = strsep(&rest, "|");
        require(snprintf(words[count], WORD_MAX, "%s", originals[count]) < WORD_MAX);
    }
    for (; size >= 2; edits += 2, size -= 2) {
        char *word = words[edits[0] % WORDS_MAX % count];

        if (edits[0] < WORDS_MAX || where == GROWS_NOWHERE)
            snprintf(word, WORD_MAX, "%s", originals[edits[1] % count]);
        else
            grow_word(word, where, edits[1]);
    }
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(out + length, WORD_MAX, "%s", words[i]);
    free(copy);
    return length;
}

#endif
