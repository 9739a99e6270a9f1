/* What all files of the MPI layer share. They are compiled once for each MPI, and reach it through
 * PMPI alone. A function that returns an int returns an MPI error code. */
#ifndef PLAIT_MPI_LAYER_H
#define PLAIT_MPI_LAYER_H

#include <mpi.h>
#include <plait/plait.h>
#include <stdbool.h>

/* Marks a function that the front looks up. */
#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

/* In place of an error code: nothing has been done, and MPI is to make the call. Either all ranks
 * of the communicator leave a call, or its arguments are such that MPI will refuse it. */
enum {
    LEFT_TO_MPI = -1
};

/* An array of counts or displacements: ints, or the wider numbers of the large-count forms. */
typedef struct numbers {
    const void *first;
    size_t width; /* 0 if the call has no such array */
} numbers;

#define NUMBERS(array) ((numbers){(array), sizeof *(array)})

static inline MPI_Count number_at(numbers list, int index)
{
    _Static_assert(sizeof(MPI_Count) == sizeof(MPI_Aint), "wide numbers have one width");

    return list.width == sizeof(int) ? ((const int *)list.first)[index]
                                     : ((const MPI_Count *)list.first)[index];
}

static inline bool is_in_place(const void *buffer)
{
    return buffer == MPI_IN_PLACE; /* NOLINT(performance-no-int-to-ptr): it is a cast integer */
}

#endif
