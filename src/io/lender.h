/* Writes to a TCP socket without a copy: the kernel is lent the pages, and reads them until the
 * peer has. That spares the sender a third of its work, most of it the clearing of fresh pages.
 *
 * So a long part must not change until the peer has read it, also after the connection has been
 * closed; it may be unmapped. A rank cannot promise that of a caller's buffer when a call fails,
 * and an aggregator can of its slots. The process must ignore SIGPIPE. One thread at a time. */
#ifndef PLAIT_IO_LENDER_H
#define PLAIT_IO_LENDER_H

#include <sys/socket.h>

#include "base/bins.h"

/* Shorter parts are copied, and may change at once. */
#define LENDER_LEAST_BYTES (16 * KIB)

typedef struct lender lender;

/* NULL if the system does not allow it. */
lender *lender_create(void);
/* It takes NULL. */
void lender_free(lender *self);

/* As sendmsg on a socket that does not block, which it falls back to. It changes the vectors. */
ssize_t lender_send(lender *self, int fd, struct msghdr *parts);

#endif
