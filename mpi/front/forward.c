/* The functions that the preload replaces. Each passes its arguments on to the build that fits the
 * process's MPI, or else to that MPI. Until one is called, the preload does nothing.
 *
 * A handle is a pointer in Open MPI and an int in MPICH. On x86-64 and arm64 either takes one
 * register or stack slot, so arguments can be passed on as words without knowing their types. */
#include <stdatomic.h>
#include <stddef.h>

#include "find.h"
#include "narrow.h"

#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j

#define FORWARD_OR(fallback, name, count)                                                          \
    __attribute__((visibility("default"))) int name(WORDS_##count(word));                          \
    int name(WORDS_##count(word))                                                                  \
    {                                                                                              \
        static void *_Atomic target;                                                               \
                                                                                                   \
        if (!target)                                                                               \
            target = find_function(#name, __builtin_return_address(0), (void *)(fallback));        \
        return ((int (*)(WORDS_##count(word)))target)(WORDS_##count());                            \
    }

#define FORWARD(name, count) FORWARD_OR(NULL, name, count)

#define FORWARD_BOTH_FORMS(name, count, roles)                                                     \
    FORWARD(name, count)                                                                           \
    static int narrow_##name(WORDS_##count(word))                                                  \
    {                                                                                              \
        _Static_assert(sizeof(roles) == (count), "each argument but the last has a role");         \
        return narrow_call((void *)(name), roles, (word[NARROW_ARGUMENTS_MAX]){WORDS_##count()});  \
    }                                                                                              \
    FORWARD_OR(narrow_##name, name##_c, count)

FORWARD(MPI_Init, 2)
FORWARD(MPI_Init_thread, 4)

FORWARD(MPI_Comm_dup, 2)
FORWARD(MPI_Comm_dup_with_info, 3)
FORWARD(MPI_Comm_idup, 3)
FORWARD(MPI_Comm_create, 3)
FORWARD(MPI_Comm_create_group, 4)
FORWARD(MPI_Comm_split, 4)
FORWARD(MPI_Comm_split_type, 5)
FORWARD(MPI_Intercomm_merge, 3)
FORWARD(MPI_Cart_create, 6)
FORWARD(MPI_Cart_sub, 3)
FORWARD(MPI_Graph_create, 6)
FORWARD(MPI_Dist_graph_create, 9)
FORWARD(MPI_Dist_graph_create_adjacent, 10)

/* For an MPI that lacks the function, which mpi4py then finds here. An info only holds hints. */
static int duplicate_without_info(word comm, __attribute__((unused)) word info, word made,
                                  word request)
{
    return MPI_Comm_idup(comm, made, request);
}

FORWARD_OR(duplicate_without_info, MPI_Comm_idup_with_info, 4)

FORWARD(MPI_Barrier, 1)
FORWARD_BOTH_FORMS(MPI_Bcast, 5, ".n..")
FORWARD_BOTH_FORMS(MPI_Gather, 8, ".n..n..")
FORWARD_BOTH_FORMS(MPI_Gatherv, 9, ".n..cd.r")
FORWARD_BOTH_FORMS(MPI_Scatter, 8, ".n..n..")
FORWARD_BOTH_FORMS(MPI_Scatterv, 9, ".cd..n.r")
FORWARD_BOTH_FORMS(MPI_Allgather, 7, ".n..n.")
FORWARD_BOTH_FORMS(MPI_Allgatherv, 8, ".n..cd.")
FORWARD_BOTH_FORMS(MPI_Alltoall, 7, ".n..n.")
FORWARD_BOTH_FORMS(MPI_Alltoallv, 9, ".sd..cd.")
FORWARD_BOTH_FORMS(MPI_Alltoallw, 9, ".sd..cd.")
FORWARD_BOTH_FORMS(MPI_Reduce, 7, "..n...")
FORWARD_BOTH_FORMS(MPI_Allreduce, 6, "..n..")
FORWARD_BOTH_FORMS(MPI_Reduce_scatter, 6, "..l..")
FORWARD_BOTH_FORMS(MPI_Reduce_scatter_block, 6, "..n..")
