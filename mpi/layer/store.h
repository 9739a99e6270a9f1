/* The key-value store in which ranks meet, made of MPI messages. It lives for one plait_init, on
 * that call's thread. */
#ifndef PLAIT_MPI_STORE_H
#define PLAIT_MPI_STORE_H

#include "layer.h"

typedef struct store {
    MPI_Comm comm;
    int rank, size;
    void *records;            /* a tree, by key */
    struct message *messages; /* all that were made or received */
    struct message *incoming;
    MPI_Request receive;
    int farewell_count;
    bool closed;
} store;

/* Fills in the config's rank, size and store. The communicator must carry nothing else, and its
 * errors must be fatal. */
void store_open(store *self, MPI_Comm comm, plait_config *config);

/* Answers the others, for whom plait_init may wait after its last use of the store. Does nothing
 * once the store is closed. Fails only for lack of memory. */
bool store_serve(store *self);

/* Serves the others until all have closed, and leaves no message unreceived. Fails only for lack
 * of memory. */
bool store_close(store *self);

#endif
