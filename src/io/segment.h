/* Memory that two processes of one host share, passed over their Unix socket.
 *
 * It has no name, so nothing is left behind and /dev/shm does not limit it. All of its pages exist
 * from the start and its size is sealed, so touching it cannot raise SIGBUS. */
#ifndef PLAIT_IO_SEGMENT_H
#define PLAIT_IO_SEGMENT_H

#include <stddef.h>

typedef struct segment {
    char *start; /* NULL if there is none */
    size_t bytes;
} segment;

/* Passing memory takes a descriptor for a moment, just when handshakes may have taken the last.
 * So the caller keeps a spare one from here, or -1, which the functions below close and replace. */
int segment_make_spare(void);

/* Makes zeroed memory, and sends it to the socket's other end. Returns 0 or an errno: EAGAIN if
 * it cannot be sent until other processes have taken theirs. */
int segment_offer(int socket_fd, int *spare_fd, size_t bytes, segment *out);

/* Maps what the other end has offered. Returns 0 or an errno: EAGAIN if nothing has come yet, and
 * ECONNRESET if nothing will. */
int segment_accept(int socket_fd, int *spare_fd, size_t most_bytes, segment *out);

void segment_unmap(segment *self);

#endif
