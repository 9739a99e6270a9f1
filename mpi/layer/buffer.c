#include "buffer.h"

#include <stdint.h>
#include <stdlib.h>

#include "local.h"

/* Addresses are integers here, as MPI_BOTTOM is NULL and displacements may be negative. */
typedef struct block {
    uintptr_t address;
    MPI_Count count;
    MPI_Datatype type;
} block;

static char *pointer_to(uintptr_t address)
{
    return (char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static block block_at(const buffer *self, int index)
{
    const given *from = self->from;
    uintptr_t base = (uintptr_t)from->base;
    uintptr_t unit = from->types ? 1 : (uintptr_t)self->element.extent;

    if (!from->counts.width)
        return (block){base + (uintptr_t)index * (uintptr_t)from->count * unit, from->count,
                       from->type};
    return (block){base + (uintptr_t)number_at(from->displacements, index) * unit,
                   number_at(from->counts, index), from->types ? from->types[index] : from->type};
}

static bool count_bytes(const shape *element, MPI_Count count, size_t *out)
{
    return count >= 0 && !__builtin_mul_overflow(count, element->size, out);
}

/* The type of an empty block is never looked at. MPIs differ in what they accept there, and a rank
 * must not leave to MPI a call that MPI would start. */
static int open_even(buffer *self)
{
    const given *from = self->from;

    if ((from->count && !shape_read(from->type, &self->element)) ||
        !count_bytes(&self->element, from->count, &self->block_bytes))
        return MPI_ERR_ARG;
    self->bytes = pointer_to((uintptr_t)from->base + (uintptr_t)self->element.start);
    self->contiguous = !self->block_bytes ||
                       shape_is_contiguous(&self->element, self->block_count > 1 ? 2 : from->count);
    return self->bytes || !self->block_bytes ? MPI_SUCCESS : MPI_ERR_ARG;
}

static int open_uneven(buffer *self)
{
    const given *from = self->from;
    uintptr_t lowest = UINTPTR_MAX;
    bool measured = false;

    if (!from->counts.first || !from->displacements.first)
        return MPI_ERR_ARG;
    self->sizes = calloc(2 * (size_t)self->block_count, sizeof *self->sizes);
    if (!self->sizes)
        return MPI_ERR_NO_MEM;
    self->offsets = self->sizes + self->block_count;
    self->contiguous = true;
    for (int i = 0; i < self->block_count; i++) {
        block it = block_at(self, i);

        if (it.count && (!measured || from->types) &&
            !(measured = shape_read(it.type, &self->element)))
            return MPI_ERR_ARG;
        if (!count_bytes(&self->element, it.count, &self->sizes[i]))
            return MPI_ERR_ARG;
        if (!self->sizes[i])
            continue;
        /* Once more, as the extent may not have been known. */
        self->offsets[i] = block_at(self, i).address + (uintptr_t)self->element.start;
        self->contiguous &= shape_is_contiguous(&self->element, it.count);
        lowest = self->offsets[i] < lowest ? self->offsets[i] : lowest;
    }
    for (int i = 0; i < self->block_count; i++)
        self->offsets[i] -= self->sizes[i] ? lowest : 0;
    self->bytes = lowest == UINTPTR_MAX ? NULL : pointer_to(lowest);
    return lowest ? MPI_SUCCESS : MPI_ERR_ARG;
}

int buffer_open(buffer *self, const given *from, int block_count)
{
    self->from = from;
    self->block_count = block_count;
    if (is_in_place(from->base))
        return MPI_ERR_ARG;
    return from->counts.width ? open_uneven(self) : open_even(self);
}

void buffer_close(buffer *self)
{
    free(self->copy);
    free(self->sizes);
}

size_t buffer_size(const buffer *self, int index)
{
    return self->sizes ? self->sizes[index] : self->block_bytes;
}

char *buffer_place(const buffer *self, int index)
{
    if (!buffer_size(self, index))
        return NULL;
    return self->bytes + (self->sizes ? self->offsets[index] : (size_t)index * self->block_bytes);
}

int buffer_use_copy(buffer *self)
{
    size_t total = 0;

    if (self->copy)
        return MPI_SUCCESS;
    for (int i = 0; i < self->block_count; i++) {
        if (self->sizes)
            self->offsets[i] = total;
        if (__builtin_add_overflow(total, buffer_size(self, i), &total))
            return MPI_ERR_NO_MEM;
    }
    self->bytes = self->copy = total ? malloc(total) : NULL;
    return self->copy || !total ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

int buffer_pack(buffer *self, int first, int end)
{
    int code = MPI_SUCCESS;

    for (int i = first; self->copy && i < end && code == MPI_SUCCESS; i++) {
        block it = block_at(self, i);
        size_t size = buffer_size(self, i);

        if (size)
            code =
                local_pack(pointer_to(it.address), it.count, it.type, buffer_place(self, i), size);
    }
    return code;
}

int buffer_unpack(buffer *self)
{
    int code = MPI_SUCCESS;

    for (int i = 0; self->copy && i < self->block_count && code == MPI_SUCCESS; i++) {
        block it = block_at(self, i);
        size_t size = buffer_size(self, i);

        if (size)
            code = local_unpack(buffer_place(self, i), size, pointer_to(it.address), it.count,
                                it.type);
    }
    return code;
}
