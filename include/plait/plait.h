/* plait: collective communication for training on Ethernet clusters.
 *
 * Counts are in elements. Every collective takes a request last: NULL blocks until the result is
 * there; otherwise the call returns at once, and its buffers belong to plait until the request
 * ends. All ranks of a group make the same collective calls in the same order. Calls on different
 * groups may come from different threads.
 *
 * Later releases may add values to any enum here, so take every status but PLAIT_OK for a failure.
 * They may also add fields to the end of a config, with 0 as the default. A library refuses a
 * config that sets a field which it does not know. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_VERSION_MAJOR 0
#define PLAIT_VERSION_MINOR 1
#define PLAIT_VERSION_PATCH 0

#define PLAIT_API __attribute__((visibility("default")))

typedef enum plait_status {
    PLAIT_OK = 0,
    PLAIT_ERROR_ARGUMENT = 1, /* a wrong argument or setting; the group is unharmed */
    PLAIT_ERROR_MEMORY = 2,
    PLAIT_ERROR_SYSTEM = 3, /* the operating system or the caller's store refused */
    PLAIT_ERROR_TIMEOUT = 4,
    PLAIT_ERROR_PEER = 5,      /* a rank died, left or cannot be reached */
    PLAIT_ERROR_MISMATCH = 6,  /* ranks disagree on a call, a setting or who they are */
    PLAIT_ERROR_ABORTED = 7,   /* by plait_abort, plait_finalize or the wait hook */
    PLAIT_ERROR_NO_QUORUM = 8, /* this rank's side of a partition may not go on */
    PLAIT_ERROR_EVICTED = 9,   /* the other ranks have gone on without this one */
} plait_status;

typedef enum plait_dtype {
    PLAIT_INT8 = 0,
    PLAIT_UINT8 = 1,
    PLAIT_INT16 = 2,
    PLAIT_UINT16 = 3,
    PLAIT_INT32 = 4,
    PLAIT_UINT32 = 5,
    PLAIT_INT64 = 6,
    PLAIT_UINT64 = 7,
    PLAIT_FLOAT16 = 8,
    PLAIT_BFLOAT16 = 9,
    PLAIT_FLOAT32 = 10,
    PLAIT_FLOAT64 = 11,
} plait_dtype;

typedef enum plait_op {
    PLAIT_SUM = 0,
    PLAIT_PROD = 1,
    PLAIT_MIN = 2,
    PLAIT_MAX = 3,
    PLAIT_AVG = 4,
    PLAIT_LAND = 5, /* the logical and bitwise operations take integers only */
    PLAIT_LOR = 6,
    PLAIT_LXOR = 7,
    PLAIT_BAND = 8,
    PLAIT_BOR = 9,
    PLAIT_BXOR = 10,
} plait_op;

/* Latency traffic overtakes bulk traffic, across all groups of a process. */
typedef enum plait_class {
    PLAIT_CLASS_DEFAULT = 0, /* all-to-all is latency traffic, and the rest is bulk */
    PLAIT_CLASS_LATENCY = 1,
    PLAIT_CLASS_BULK = 2,
} plait_class;

/* A group of ranks: the whole job, or a subgroup. */
typedef struct plait_comm plait_comm;
/* A call in flight. */
typedef struct plait_request plait_request;

#define PLAIT_ANY_RANK (-1)
#define PLAIT_ANY_TAG (-1)
#define PLAIT_NO_COLOR (-1)
#define PLAIT_NO_TIMEOUT (-1)

/* ---- Starting and ending ---- */

typedef enum plait_store_result {
    PLAIT_STORE_OK = 0,
    PLAIT_STORE_ABSENT = 1, /* the key has no value yet */
    PLAIT_STORE_FAILED = 2, /* ends plait_init with an error */
} plait_store_result;

/* Start from PLAIT_CONFIG_INIT. A field left as it is there comes from the environment. */
typedef struct plait_config {
    size_t struct_size;
    int rank;
    int size;
    const char *master_addr;
    int master_port;
    const char *key;    /* the job's secret */
    int64_t timeout_ms; /* for the start and for each call; or PLAIT_NO_TIMEOUT */

    /* A key-value store that all ranks share, used instead of master_addr. Both functions are
     * called only from plait_init, on its thread. It may hold keys of earlier starts.
     * store_get may wait up to wait_ms for the key. It copies at most capacity bytes of the value
     * and sets *size to its whole length. */
    void *store;
    plait_store_result (*store_set)(void *store, const char *key, const void *value, size_t size);
    plait_store_result (*store_get)(void *store, const char *key, void *value, size_t capacity,
                                    size_t *size, int wait_ms);

    /* A thread that waits for a call runs this every wait_hook_period_ms, or else every 100 ms: to
     * look for signals, say, or to keep another library going. It may call plait. If it returns
     * anything but 0, the group of the awaited call fails, as after plait_abort. */
    int (*wait_hook)(void *argument);
    void *wait_hook_argument;
    int64_t wait_hook_period_ms;
} plait_config;

#define PLAIT_CONFIG_INIT                                                                          \
    {                                                                                              \
        sizeof(plait_config), -1, 0, NULL, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0             \
    }

/* Joins the job, and returns when all ranks have. A NULL config reads the environment. With
 * PLAIT_JOIN it returns when a running job has let this rank in, by plait_grow. */
PLAIT_API plait_status plait_init(const plait_config *config, plait_comm **comm);

/* Finishes the group's calls in flight and frees it, also when it returns an error. It does not
 * wait for the other ranks to finalize. The group from plait_init is a job's group, and so is each
 * that is shrunk or grown from one. With the last of them, this rank leaves the job. */
PLAIT_API plait_status plait_finalize(plait_comm *comm);

/* Fails the group's present and later calls on every rank. Any thread may call it. */
PLAIT_API plait_status plait_abort(plait_comm *comm);

PLAIT_API int plait_rank(const plait_comm *comm);
PLAIT_API int plait_size(const plait_comm *comm);

/* Sets the time limit of the group's later calls on this rank. */
PLAIT_API plait_status plait_set_timeout(plait_comm *comm, int64_t timeout_ms);

/* Sets the class of what this rank sends in the group's later calls. Subgroups do not inherit it.
 */
PLAIT_API plait_status plait_set_class(plait_comm *comm, plait_class traffic);

/* Sets what this rank's trace calls the group: any text of at most 255 bytes. */
PLAIT_API plait_status plait_set_name(plait_comm *comm, const char *name);

/* Reads one of this rank's figures for the whole job, such as "links_down". Those of links, calls
 * and ranks, such as "rank/2/late_ns", are kept only under PLAIT_STATISTICS or PLAIT_TRACE. */
PLAIT_API plait_status plait_statistic(const plait_comm *comm, const char *name, uint64_t *value);

/* Shows all of them, as they were at one moment. The name lasts until the function returns. It may
 * call plait. */
PLAIT_API plait_status plait_statistics(const plait_comm *comm,
                                        void (*show)(const char *name, uint64_t value,
                                                     void *argument),
                                        void *argument);

/* ---- Subgroups ---- */

/* All ranks call it. Those of one color form a group, ordered by key and then by rank. With
 * PLAIT_NO_COLOR a rank joins none and gets NULL. */
PLAIT_API plait_status plait_split(plait_comm *comm, int color, int key, plait_comm **subgroup);

/* Only the listed ranks call it, with the same list; ranks[i] becomes rank i. It does not wait. */
PLAIT_API plait_status plait_subgroup(plait_comm *comm, const int *ranks, int count,
                                      plait_comm **subgroup);

/* ---- Ranks that fail, and ranks that join ---- */

/* All ranks of the group that still can call it, as a rule after an error. They all get the same
 * group of themselves, in the old order. The old group takes no more calls, and is still to be
 * finalized. After a partition, at most one side gets a job's group. */
PLAIT_API plait_status plait_shrink(plait_comm *comm, plait_comm **survivors);

/* All ranks of the job's newest group call it, under PLAIT_ELASTIC. If ranks are waiting to join,
 * *grown has them after the present ones; otherwise it is NULL. The old group stays as it is. */
PLAIT_API plait_status plait_grow(plait_comm *comm, plait_comm **grown);

/* The number that a rank of the group has in the job, and by which errors name it; or -1. It never
 * changes, and a rank that joins gets a new one. */
PLAIT_API int plait_job_rank(const plait_comm *comm, int rank);

/* 1 if this process has joined a job that was running, and so lacks its state; otherwise 0. */
PLAIT_API int plait_joined_late(const plait_comm *comm);

/* ---- Collectives ----
 *
 * send == recv is in place. So is passing, as the smaller buffer, this rank's own block of the
 * larger one. Any other overlap is refused. A buffer that only the root uses may be NULL
 * elsewhere. */

PLAIT_API plait_status plait_allreduce(plait_comm *comm, const void *send, void *recv, size_t count,
                                       plait_dtype dtype, plait_op op, plait_request **request);
PLAIT_API plait_status plait_reduce(plait_comm *comm, const void *send, void *recv, size_t count,
                                    plait_dtype dtype, plait_op op, int root,
                                    plait_request **request);
PLAIT_API plait_status plait_broadcast(plait_comm *comm, const void *send, void *recv, size_t count,
                                       plait_dtype dtype, int root, plait_request **request);
PLAIT_API plait_status plait_barrier(plait_comm *comm, plait_request **request);

/* In these five, count is one rank's block, and the larger buffer holds a block for each rank. */
PLAIT_API plait_status plait_allgather(plait_comm *comm, const void *send, void *recv, size_t count,
                                       plait_dtype dtype, plait_request **request);
PLAIT_API plait_status plait_reduce_scatter(plait_comm *comm, const void *send, void *recv,
                                            size_t count, plait_dtype dtype, plait_op op,
                                            plait_request **request);
PLAIT_API plait_status plait_gather(plait_comm *comm, const void *send, void *recv, size_t count,
                                    plait_dtype dtype, int root, plait_request **request);
PLAIT_API plait_status plait_scatter(plait_comm *comm, const void *send, void *recv, size_t count,
                                     plait_dtype dtype, int root, plait_request **request);
PLAIT_API plait_status plait_alltoall(plait_comm *comm, const void *send, void *recv, size_t count,
                                      plait_dtype dtype, plait_request **request);

/* The same with uneven blocks. Rank i's block has counts[i] elements and starts offsets[i]
 * elements into the larger buffer; NULL offsets packs the blocks in rank order. The arrays are
 * read before the call returns. In gatherv and scatterv only the root's arrays are read. */
PLAIT_API plait_status plait_allgatherv(plait_comm *comm, const void *send, void *recv,
                                        const size_t *counts, const size_t *offsets,
                                        plait_dtype dtype, plait_request **request);
PLAIT_API plait_status plait_reduce_scatterv(plait_comm *comm, const void *send, void *recv,
                                             const size_t *counts, const size_t *offsets,
                                             plait_dtype dtype, plait_op op,
                                             plait_request **request);
PLAIT_API plait_status plait_gatherv(plait_comm *comm, const void *send, void *recv,
                                     size_t send_count, const size_t *recv_counts,
                                     const size_t *recv_offsets, plait_dtype dtype, int root,
                                     plait_request **request);
PLAIT_API plait_status plait_scatterv(plait_comm *comm, const void *send, void *recv,
                                      const size_t *send_counts, const size_t *send_offsets,
                                      size_t recv_count, plait_dtype dtype, int root,
                                      plait_request **request);
PLAIT_API plait_status plait_alltoallv(plait_comm *comm, const void *send, void *recv,
                                       const size_t *send_counts, const size_t *send_offsets,
                                       const size_t *recv_counts, const size_t *recv_offsets,
                                       plait_dtype dtype, plait_request **request);

/* ---- Messages between two ranks ---- */

/* The caller provides it, so it never grows. */
typedef struct plait_envelope {
    int rank;
    int tag;
    size_t count;
} plait_envelope;

/* Tags are 0 or more. Messages from one rank are matched in the order in which they were sent. */
PLAIT_API plait_status plait_send(plait_comm *comm, const void *send, size_t count,
                                  plait_dtype dtype, int rank, int tag, plait_request **request);

/* Takes a message of at most count elements, from rank or PLAIT_ANY_RANK, with tag or
 * PLAIT_ANY_TAG. The envelope, unless NULL, is filled in by the time that the receive ends. */
PLAIT_API plait_status plait_recv(plait_comm *comm, void *recv, size_t count, plait_dtype dtype,
                                  int rank, int tag, plait_envelope *envelope,
                                  plait_request **request);

/* ---- Requests ----
 *
 * The function that sees a request end returns the call's status, frees the request and sets
 * *request to NULL. A NULL *request counts as ended. */

PLAIT_API plait_status plait_wait(plait_request **request);

/* Waits at most wait_ms (0 only looks), and sets *done to whether the request has ended. */
PLAIT_API plait_status plait_test(plait_request **request, int wait_ms, int *done);

/* Runs on plait's own thread, where plait_last_error() describes a failure. It may start further
 * calls, but must not block or finalize. */
typedef void (*plait_callback)(plait_status status, void *argument);

/* Hands the request to plait, which calls back exactly once when it has ended. */
PLAIT_API plait_status plait_notify(plait_request **request, plait_callback callback,
                                    void *argument);

/* ---- Wildfire ----
 *
 * Each rank is a learner that trains on its own, and now and then averages its weights with a small
 * subset of the others. One thread at a time may use a plait_wildfire. */

typedef struct plait_wildfire plait_wildfire;

typedef enum plait_wildfire_mode {
    PLAIT_WILDFIRE_READY = 0,  /* those that are ready at the same time */
    PLAIT_WILDFIRE_GRID = 1,   /* the lines of a grid, one dimension a round */
    PLAIT_WILDFIRE_RANDOM = 2, /* a new random partition each round */
} plait_wildfire_mode;

/* Start from PLAIT_WILDFIRE_CONFIG_INIT. Learners must agree on mode, group_size and seed. */
typedef struct plait_wildfire_config {
    size_t struct_size;
    plait_wildfire_mode mode;
    int group_size; /* of a subset */
    uint64_t seed;  /* of the random partitions */
    int period;     /* in steps */
    int overlap;    /* unless 0, training goes on during a round */
    /* For PLAIT_WILDFIRE_READY: how long a learner waits for a subset; and unless 0, after how many
     * steps without an average it waits until it has one. */
    int max_wait_ms;
    int max_staleness;
} plait_wildfire_config;

#define PLAIT_WILDFIRE_CONFIG_INIT                                                                 \
    {                                                                                              \
        sizeof(plait_wildfire_config), PLAIT_WILDFIRE_READY, 4, 0, 8, 0, 500, 0                    \
    }

/* All ranks of the group call it. The weights are count elements of a floating-point type. A NULL
 * config has the defaults. The group stays free for other calls. */
PLAIT_API plait_status plait_wildfire_create(plait_comm *comm, size_t count, plait_dtype dtype,
                                             const plait_wildfire_config *config,
                                             plait_wildfire **fire);
/* The others go on without this learner. It takes NULL. */
PLAIT_API void plait_wildfire_free(plait_wildfire *fire);

/* Counts a step of training. Returns 1 if plait_wildfire_average is due, and otherwise 0. */
PLAIT_API int plait_wildfire_step(plait_wildfire *fire);

/* Averages the weights with this round's subset. With overlap it only begins that, and a later call
 * adds the change to the weights as they then are. A round that a failed learner spoils changes
 * nothing, and is no error. */
PLAIT_API plait_status plait_wildfire_average(plait_wildfire *fire, void *weights);

/* With overlap: waits for the round in flight, if any, and applies it. Call it before a checkpoint.
 */
PLAIT_API plait_status plait_wildfire_wait(plait_wildfire *fire, void *weights);

/* Returns how many learners took part in the latest round that has been applied, and writes up to
 * capacity of their ranks, rising. After a round that changed nothing, that is this learner alone.
 */
PLAIT_API int plait_wildfire_members(const plait_wildfire *fire, int *ranks, int capacity);

/* Waits until all learners have called this or are gone, and gives them their exact mean. The
 * others do not wait for this one meanwhile. */
PLAIT_API plait_status plait_wildfire_finish(plait_wildfire *fire, void *weights);

/* All learners that have not finished call it. Gives the root mean square of their distances from
 * their mean. */
PLAIT_API plait_status plait_wildfire_spread(plait_wildfire *fire, const void *weights,
                                             double *spread);

/* For resuming from a checkpoint: so many steps have been counted. */
PLAIT_API plait_status plait_wildfire_seek(plait_wildfire *fire, uint64_t steps);

/* Reads one of this learner's figures, such as "waited_ns". */
PLAIT_API plait_status plait_wildfire_statistic(const plait_wildfire *fire, const char *name,
                                                uint64_t *value);

/* ---- Descriptions ---- */

/* What this thread's last failed call ran into. It stays valid until the next one fails. */
PLAIT_API const char *plait_last_error(void);
PLAIT_API const char *plait_status_name(plait_status status);
/* In bytes; 0 for a value that is no type. */
PLAIT_API size_t plait_dtype_size(plait_dtype dtype);
/* Of the library that is loaded, such as "0.1.0". */
PLAIT_API const char *plait_version(void);

#ifdef __cplusplus
}
#endif

#endif
