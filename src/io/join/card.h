/* What a rank tells all others about itself, and its form on the wire. Pure functions. */
#ifndef PLAIT_IO_JOIN_CARD_H
#define PLAIT_IO_JOIN_CARD_H

#include "base/fault.h"
#include "base/wire.h"
#include "io/join/address.h"

enum {
    CARD_ADDRESSES_MAX = 32,
    CARD_CPU_WORDS = 16,
    CARD_BYTES_MAX = 1536, /* encoded */
    CARD_NO_RANK = -1,     /* of a newcomer, who waits to join a running job */
};

/* Where a rank takes the fabric from. */
typedef enum fabric_source {
    SOURCE_DISCOVERY,
    SOURCE_FILE,
    SOURCE_PROBE,  /* discovery, even with no choice of links */
    SOURCE_DOCTOR, /* none: the ranks meet to be examined, even if some do not come */
} fabric_source;

typedef struct card {
    int rank, size;
    uint64_t machine; /* the running kernel */
    uint64_t network; /* the machine and the network namespace */
    uint64_t host;    /* the network and the host's name */
    uint64_t process; /* random, and never 0; it also names the rank's Unix socket */
    uint64_t cpus[CARD_CPU_WORDS];

    size_t address_count;
    address addresses[CARD_ADDRESSES_MAX];
    uint16_t port; /* 0 if the rank could not listen on TCP */
    char host_name[65];

    /* The settings on which all ranks must agree. */
    bool reproducible, elastic, has_pool;
    unsigned transports;
    fabric_source source;
    char algorithm[32];
} card;

void card_write(const card *self, writer *to);
/* False if the bytes are no card. */
bool card_read(reader *from, card *out);
/* Likewise, but whatever the bytes say, it has no rank. */
bool card_read_newcomer(reader *from, card *out);

/* The card's own copy of the address, with its NIC and flags; or NULL. */
const address *card_find_address(const card *self, const address *wanted);

/* "rank 2 (gpu-07)" or "a new rank (gpu-07)". The text lives until the end of the enclosing block.
 */
const char *card_text_in(const card *self, char *buffer, size_t size);
#define card_text(self) card_text_in(self, (char[96]){0}, 96)

#endif
