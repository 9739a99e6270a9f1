/* A way of the job's fabric, as connections: one leg for each hop. Any thread may call these.
 *
 * The dialer shakes hands with each relay in turn, through those before it, and its hello there
 * asks for the next hop. So the key vouches for each request, and the dialer knows how far it got.
 */
#ifndef PLAIT_IO_JOIN_LEGS_H
#define PLAIT_IO_JOIN_LEGS_H

#include "base/log.h"
#include "fabric/routes.h"
#include "io/job.h"
#include "io/join/dial.h"

/* The lowest rank on a host of the fabric that is still in the job, or else one that was. */
int site_leader(const job *members, int site);

/* Where a rank listens on one of its host's NICs. */
endpoint nic_endpoint(const job *members, int nic, int rank);

/* The NIC of the fabric that has a socket's own address, or FABRIC_NONE. */
int nic_of_socket(const job *members, int fd);

/* Gives the rank that is to relay for a host. */
typedef int (*relay_chooser)(void *context, int site);

/* Writes a leg for each hop. The last one carries the given hello. */
void legs_lay(const job *members, way route, hello claims, relay_chooser choose, void *context,
              leg *out);

/* What a hello asks of this rank as a relay, and the verdict. Only a hop of the fabric is welcome,
 * from this host to that of another rank. */
uint32_t legs_read_request(const job *members, const hello *claims, hop *onward, int *rank);

/* Has a connection that was accepted from another host answer through the NIC that was dialed. */
void legs_pin_accepted(const job *members, int fd, const logger *log);

#endif
