/* What rank 0 has a site's leader do, what comes of it, and both on the wire. Pure functions. */
#ifndef PLAIT_IO_DISCOVER_ORDER_H
#define PLAIT_IO_DISCOVER_ORDER_H

#include "io/join/roster.h"

enum {
    ERRANDS_MAX = 2048 /* in an order */
};

typedef enum order_kind {
    ORDER_REACH, /* get a proven connection from and to any address */
    ORDER_ASK,   /* get an answer with both ends held to their NICs */
    ORDER_PULL,  /* likewise, and measure what comes; errands from one address count together */
    ORDER_CLOSE, /* answer no more probes; the only one that all ranks get */
} order_kind;

/* One connection. Addresses are places on the two leaders' cards. */
typedef struct errand {
    int from_site, to_site;
    uint8_t from_address, to_address;
    bool loose; /* neither end is held to its NIC */

    bool answered, steady;
    double rate_bps; /* of frames, headers included */
} errand;

typedef struct order {
    order_kind kind;
    int64_t patience_ns; /* with an address at which nothing stirs */
    errand *errands;
    int count;
} order;

void order_write(const order *self, writer *to);
/* The errands have room for ERRANDS_MAX. False unless all of them lead to published addresses. */
bool order_read(reader *from, const roster *all, int own_site, order *out);

void report_write(const order *done, writer *to);
bool report_read(reader *from, order *given);

#endif
