/* The loop of every vector kernel: one pass that reads each source once and writes the target once.
 * It is included like vector_ops.h, and ends by making KERNEL_TABLE. */
#ifndef PLAIT_REDUCE_VECTOR_KERNELS_H
#define PLAIT_REDUCE_VECTOR_KERNELS_H

#include "reduce/vector_ops.h"

/* Vectors in flight. Each is a chain of additions over the sources, and four chains hide an
 * addition's latency. The pragmas below repeat the number, as they take no name. */
enum {
    BLOCK_VECTORS = 4
};

/* Reduces that many vectors, which lie step bytes apart from offset on. */
VECTOR_INLINE void block_reduce(const reduction *job, plait_dtype dtype, plait_op op, size_t offset,
                                size_t step, size_t vectors, vector *results)
{
    const uint8_t *from = (const uint8_t *)job->sources[0] + offset;

#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++)
        results[v] = vector_load(dtype, op, from + v * step);
    for (size_t s = 1; s < job->source_count; s++) {
        from = (const uint8_t *)job->sources[s] + offset;
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++)
            results[v] =
                vector_combine(dtype, op, results[v], vector_load(dtype, op, from + v * step));
    }
}

VECTOR_INLINE void block_store(const reduction *job, plait_dtype dtype, plait_op op, size_t offset,
                               size_t step, size_t vectors, const vector *results)
{
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++) {
        vector value =
            op == PLAIT_AVG ? vector_divide(dtype, results[v], job->divisor) : results[v];

        vector_store(dtype, op, value, (uint8_t *)job->target + offset + v * step);
    }
}

/* The loop's stores are aligned, since one that spans two cache lines costs two. The first and last
 * vectors cover what that leaves at the ends, and may overlap the loop's. They are reduced before
 * anything is stored, which keeps the overlap right when the target is a source. */
VECTOR_INLINE void reduce_pass(const reduction *given, plait_dtype dtype, plait_op op)
{
    const reduction job = *given; /* a copy stays in registers, as no store can change it */
    const size_t size = dtype_size(dtype);
    const size_t step = VECTOR_BYTES / dtype_lane_size(dtype) * size;
    const size_t last = job.count * size - step;
    size_t offset = step - (uintptr_t)job.target % step / size * size;
    vector ends[2];
    vector block[BLOCK_VECTORS];

    block_reduce(&job, dtype, op, 0, last, 2, ends);
    for (; offset + (BLOCK_VECTORS - 1) * step < last; offset += BLOCK_VECTORS * step) {
        block_reduce(&job, dtype, op, offset, step, BLOCK_VECTORS, block);
        block_store(&job, dtype, op, offset, step, BLOCK_VECTORS, block);
    }
    for (; offset < last; offset += step) {
        block_reduce(&job, dtype, op, offset, step, 1, block);
        block_store(&job, dtype, op, offset, step, 1, block);
    }
    block_store(&job, dtype, op, 0, last, 2, ends);
}

/* Most gradients are summed two sources at a time, so that has a copy of the loop in which the
 * number is a constant. On a Xeon (Ice Lake), with one source fresh from another core, the copy is
 * 6% faster at 4 KiB and 8% at 256 KiB. Prefetching adds nothing to it. */
VECTOR_INLINE void reduce_as(const reduction *job, plait_dtype dtype, plait_op op)
{
    bool sums_floats = !dtype_is_integer(dtype) && (op == PLAIT_SUM || op == PLAIT_AVG);

    if (sums_floats && job->source_count == 2) {
        const void *pair[2] = {job->sources[0], job->sources[1]};
        reduction fixed = *job;

        fixed.sources = pair;
        fixed.source_count = 2;
        reduce_pass(&fixed, dtype, op);
    } else {
        reduce_pass(job, dtype, op);
    }
}

#include "reduce/kernel_table.h"

#endif
