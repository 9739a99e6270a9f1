/* The driver of one engine whose peers are played by a fuzzer. */
#ifndef PLAIT_TESTS_FUZZ_PEERS_H
#define PLAIT_TESTS_FUZZ_PEERS_H

#include "base/wire.h"
#include "engine/engine.h"
#include "fuzz.h"

enum {
    PEERS_MAX = 4
};

typedef struct peers {
    bool is_far[PEERS_MAX]; /* on another host, and so with acknowledgements */
    bool is_forgotten[PEERS_MAX];
    void (*see)(struct peers *self, int rank, const parcel *sent);
} peers;

static inline void peers_copy(void *owner, void *to, const void *from, size_t bytes, bool cold)
{
    (void)cold, (void)owner;
    memcpy(to, from, bytes);
}

static inline void peers_reduce(void *owner, const reduction *job)
{
    (void)owner;
    reduce_run(job);
}

static inline bool peers_is_lossless(void *owner, int rank)
{
    return !((peers *)owner)->is_far[rank];
}

static inline const char *peers_host_name(void *owner, int rank)
{
    return peers_is_lossless(owner, rank) ? "near" : "far";
}

static inline void peers_forget(void *owner, int rank)
{
    ((peers *)owner)->is_forgotten[rank] = true;
}

static inline engine_driver peers_driver(peers *self)
{
    return (engine_driver){
        self,         peers_copy,     peers_reduce, peers_host_name, peers_is_lossless,
        peers_forget, .phantom = NULL};
}

/* Lets the engine work until it has nothing more to send. */
static inline void peers_drain(peers *self, engine *core)
{
    do {
        for (int rank; (rank = engine_next_addressee(core)) >= 0;) {
            for (parcel *out;
                 !self->is_forgotten[rank] && (out = engine_take(core, rank, 0, ALL_WAYS));) {
                self->see(self, rank, out);
                engine_sent(core, rank, out);
            }
        }
    } while (engine_work(core));
}

#endif
