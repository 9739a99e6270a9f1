/* Whether a TCP path still leads anywhere. It is judged only while it has bytes under way, so an
 * idle path costs nothing, and one that keeps hearing costs no system call. */
#ifndef PLAIT_IO_LINKS_PULSE_H
#define PLAIT_IO_LINKS_PULSE_H

#include <stdbool.h>
#include <stdint.h>

struct path;

/* It starts as zeros. */
typedef struct pulse {
    uint64_t read_bytes;    /* at the last taking */
    uint64_t settled_bytes; /* of those written, so many have passed the first hop */
    uint64_t acked_bytes;   /* when that was last asked */
    int64_t hop_quiet_ns, end_quiet_ns;
    bool was_unanswered;
} pulse;

typedef enum sign {
    SIGN_RESTING,
    SIGN_WAITING,
    SIGN_ALIVE,  /* something has just come over its first hop */
    SIGN_WEAK,   /* its first hop has lost something, and is quiet */
    SIGN_SILENT, /* give it up */
} sign;

/* For a regular look, with the time since the one before. */
sign pulse_take(struct path *of, int64_t elapsed_ns);
/* Whether anything more has been acknowledged since this was last asked. */
bool pulse_has_advanced(struct path *of);

#endif
