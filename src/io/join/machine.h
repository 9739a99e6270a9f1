/* Asks the kernel who this host is, and which NICs and cores it has. Any thread may call it. */
#ifndef PLAIT_IO_JOIN_MACHINE_H
#define PLAIT_IO_JOIN_MACHINE_H

#include "io/join/card.h"

/* Fills in the card's host name, its three identities and its cores. */
void machine_identify(card *own);

/* Fills in the card's addresses: 127.0.0.1, and those of the live NICs that the filter admits. */
plait_status machine_list_addresses(const char *ifaces, card *own, fault *why);

/* A NIC with one of its addresses, or with family 0 for none. */
typedef struct machine_nic {
    address at;
    bool up, admitted;
} machine_nic;

/* All of them, in any state. The caller frees the list. */
plait_status machine_list_nics(const char *ifaces, machine_nic **out, size_t *count, fault *why);

#endif
