/* Asks the kernel who this host is, and which NICs and cores it has. Any thread may call it. */
#ifndef PLAIT_IO_JOIN_MACHINE_H
#define PLAIT_IO_JOIN_MACHINE_H

#include "io/join/card.h"

/* Fills in the card's host name, its three identities and its cores. */
void machine_identify(card *own);

/* Fills in the card's addresses: 127.0.0.1, and those of the live NICs that the filter admits. */
plait_status machine_list_addresses(const char *ifaces, card *own, fault *why);

#endif
