/* One buffer of a collective that only moves data, and its bytes as plait is given them: where they
 * lie if every block is contiguous, and otherwise in a packed copy. It belongs to one call. */
#ifndef PLAIT_MPI_BUFFER_H
#define PLAIT_MPI_BUFFER_H

#include "shape.h"

/* As the program passed it. */
typedef struct given {
    const void *base;
    MPI_Count count;
    MPI_Datatype type;
    numbers counts, displacements; /* in the uneven forms */
    const MPI_Datatype *types;     /* in MPI_Alltoallw, whose displacements are in bytes */
} given;

typedef struct buffer {
    const given *from;
    int block_count;
    shape element; /* of the block that was last looked at */
    bool contiguous;

    char *bytes;
    size_t block_bytes;      /* if the blocks are even */
    size_t *sizes, *offsets; /* if they are not */
    char *copy;
} buffer;

/* Returns MPI_ERR_NO_MEM, or MPI_ERR_ARG for what MPI would refuse. The buffer starts as zeros, and
 * is closed even after a failure. */
int buffer_open(buffer *self, const given *from, int block_count);
void buffer_close(buffer *self);

size_t buffer_size(const buffer *self, int index);
char *buffer_place(const buffer *self, int index);

/* From now on the bytes are in a copy, which is yet to be filled. */
int buffer_use_copy(buffer *self);

/* These do nothing unless there is a copy. The first takes the blocks from first to before end. */
int buffer_pack(buffer *self, int first, int end);
int buffer_unpack(buffer *self);

#endif
