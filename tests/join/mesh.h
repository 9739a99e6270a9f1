/* What a forked rank does in the tests of joining: join, connect, and check who is at the far end.
 * Any surprise fails the rank. */
#ifndef PLAIT_TESTS_JOIN_MESH_H
#define PLAIT_TESTS_JOIN_MESH_H

#include "io/connector.h"
#include "io/join/card.h"
#include "support/ranks.h"

enum {
    MESH_RANKS_MAX = 64
};

typedef struct mesh {
    settings options;
    job *job;
    connector *connector;
    int rank, size;
    int fds[MESH_RANKS_MAX]; /* -1 until connected */
    bool dialed[MESH_RANKS_MAX];
    int settled; /* peers that have connected or failed */
    fault failure;
} mesh;

/* A NULL config reads the environment. */
plait_status mesh_try_join(mesh *self, const plait_config *config, fault *why);
void mesh_join(mesh *self, const plait_config *config);
void mesh_leave(mesh *self);

/* Drives the connector until so many peers have connected or failed. */
void mesh_await(mesh *self, int settled);
/* Every rank dials every other at once, and checks each connection. */
void mesh_connect_all(mesh *self);

/* Dials a rank, which must fail, and returns the text. */
const char *mesh_fail_to_dial(mesh *self, int rank);
/* Joining must fail with this status, and with text that holds both parts. */
void mesh_fail_to_join(const plait_config *config, plait_status status, const char *part,
                       const char *other_part);

const card *mesh_card(const mesh *self, int rank);
/* The far end of the connection to a rank, as "198.18.0.1:40003". */
const char *mesh_peer_text(const mesh *self, int rank);
/* Where rank 0 listens on loopback. */
endpoint mesh_master(void);
/* A connected socket; it waits for somebody to listen. */
int mesh_knock(const endpoint *at);

/* A rank_body that joins, connects to all and leaves. */
int mesh_body(int rank, void *unused);

#endif
