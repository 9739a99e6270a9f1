/* Makes sockets that a child of fork does not keep. Any thread may call it.
 *
 * A child that outlives its rank would hold the rank's connections and ports open, and so hide its
 * death. The caller owns each descriptor, and closes it as any other. */
#ifndef PLAIT_IO_JOIN_ORPHANS_H
#define PLAIT_IO_JOIN_ORPHANS_H

/* As socket and accept4, but a failure is a negative errno. The listener must not block. */
int orphans_socket(int domain, int type);
int orphans_accept(int listener, int flags);

#endif
