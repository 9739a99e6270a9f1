/* The collectives that only move data, with a different datatype on each rank and each side. */
#include <stdlib.h>

#include "program.h"

enum {
    UNIT_INTS = 6,
    UNIT_SPAN_MAX = 16, /* in ints */
    BLOCK_UNITS_MAX = 3,
};

/* A way to lay out a unit of six ints: so many elements of a type. */
typedef struct layout {
    MPI_Datatype type;
    int count;
} layout;

/* A buffer in the middle of an arena, so that a stray write on either side is seen. */
typedef struct side {
    layout unit;
    int *arena, *data;
    size_t arena_ints;
    int block, counts[RANKS_MAX], places[RANKS_MAX];
} side;

typedef struct trial {
    side send, recv;
    int number, scale, root;
    bool in_place;
} trial;

static layout layouts[16];
static int layout_count;

static MPI_Datatype add_layout(MPI_Datatype type, int count)
{
    MPI_Type_commit(&type);
    layouts[layout_count++] = (layout){type, count};
    return type;
}

static void make_layouts(void)
{
    const int ones[] = {1, 1, 1, 1, 1, 1}, shuffled[] = {0, 2, 1, 4, 3, 5}, halves[] = {3, 3};
    const MPI_Aint word = sizeof(int);
    MPI_Datatype type, column, shuffle;

    layouts[layout_count++] = (layout){MPI_INT, UNIT_INTS};
    MPI_Type_contiguous(3, MPI_INT, &type);
    add_layout(type, 2);
    MPI_Type_vector(UNIT_INTS, 1, 2, MPI_INT, &type);
    add_layout(type, 1);
    MPI_Type_create_resized(MPI_INT, 0, 2 * word, &type);
    add_layout(type, UNIT_INTS);
    MPI_Type_create_resized(MPI_INT, 0, -word, &type);
    add_layout(type, UNIT_INTS);

    /* These have no gaps, but are out of order. */
    MPI_Type_indexed(UNIT_INTS, ones, shuffled, MPI_INT, &type);
    shuffle = add_layout(type, 1);
    MPI_Type_contiguous(1, shuffle, &type);
    add_layout(type, 1);
    MPI_Type_vector(3, 2, -2, MPI_INT, &type);
    add_layout(type, 1);
    MPI_Type_create_struct(2, halves, (MPI_Aint[]){3 * word, 0}, (MPI_Datatype[]){MPI_INT, MPI_INT},
                           &type);
    add_layout(type, 1);
    MPI_Type_vector(2, 1, 3, MPI_INT, &column);
    MPI_Type_create_hvector(3, 1, word, column, &type);
    MPI_Type_free(&column);
    add_layout(type, 1);

    /* These are in order, but do not start at the buffer's address. */
    MPI_Type_create_hindexed(2, halves, (MPI_Aint[]){-2 * word, word}, MPI_INT, &type);
    add_layout(type, 1);
    MPI_Type_create_subarray(2, (int[]){4, 3}, (int[]){2, 3}, (int[]){1, 0}, MPI_ORDER_C, MPI_INT,
                             &type);
    add_layout(type, 1);
    MPI_Type_create_indexed_block(3, 2, (int[]){4, 6, 8}, MPI_INT, &type);
    add_layout(type, 1);
}

/* What one rank has for another. Both ways are alike, as an all-to-all in place needs. */
static int units(const trial *self, int rank, int other)
{
    return (rank + other + self->number) % BLOCK_UNITS_MAX * self->scale;
}

static side side_create(int choice, int scale)
{
    side self = {.unit = layouts[choice % layout_count]};

    self.arena_ints = 2 * (size_t)((world_size + 1) * BLOCK_UNITS_MAX * scale + 1) * UNIT_SPAN_MAX;
    self.arena = malloc(self.arena_ints * sizeof(int));
    self.data = self.arena + self.arena_ints / 2;
    self.block = self.unit.count * scale;
    return self;
}

/* Blocks lie in reverse, with gaps, and some before the buffer's address. */
static void list_blocks(const trial *of, side *self, int other)
{
    for (int rank = 0; rank < world_size; rank++) {
        self->counts[rank] = units(of, rank, other) * self->unit.count;
        self->places[rank] = (1 - rank) * BLOCK_UNITS_MAX * self->block;
    }
}

static void fill(trial *self)
{
    for (size_t i = 0; i < self->send.arena_ints; i++) {
        self->send.arena[i] = (int)i * RANKS_MAX + world_rank;
        self->recv.arena[i] = -self->send.arena[i];
    }
}

static void check(trial *self, const char *name, int code)
{
    size_t bytes = self->send.arena_ints * sizeof(int);

    counted(code);
    note(self->send.arena, bytes, "%s %d, send", name, self->number);
    note(self->recv.arena, bytes, "%s %d, recv", name, self->number);
    fill(self);
}

static void run_even(trial *self)
{
    const side *s = &self->send, *r = &self->recv;
    MPI_Datatype from = s->unit.type, to = r->unit.type;
    bool merged = self->in_place && world_rank == self->root;
    const void *send = self->in_place ? in_place : s->data;
    int root = self->root;

    check(self, "bcast", MPI_Bcast(r->data, r->block, to, root, WORLD));
    check(self, "gather",
          MPI_Gather(merged ? in_place : s->data, s->block, from, r->data, r->block, to, root,
                     WORLD));
    check(self, "scatter",
          MPI_Scatter(s->data, s->block, from, merged ? in_place : r->data, r->block, to, root,
                      WORLD));
    check(self, "allgather", MPI_Allgather(send, s->block, from, r->data, r->block, to, WORLD));
    check(self, "alltoall", MPI_Alltoall(send, s->block, from, r->data, r->block, to, WORLD));
}

static void run_uneven(trial *self)
{
    side *s = &self->send, *r = &self->recv;
    MPI_Datatype from = s->unit.type, to = r->unit.type;
    bool merged = self->in_place && world_rank == self->root;
    const void *send = self->in_place ? in_place : s->data;
    int root = self->root, own = world_rank;

    list_blocks(self, s, root);
    list_blocks(self, r, root);
    check(self, "gatherv",
          MPI_Gatherv(merged ? in_place : s->data, s->counts[own], from, r->data, r->counts,
                      r->places, to, root, WORLD));
    check(self, "scatterv",
          MPI_Scatterv(s->data, s->counts, s->places, from, merged ? in_place : r->data,
                       r->counts[own], to, root, WORLD));
    check(self, "allgatherv",
          MPI_Allgatherv(send, s->counts[own], from, r->data, r->counts, r->places, to, WORLD));
    list_blocks(self, s, own);
    list_blocks(self, r, own);
    check(
        self, "alltoallv",
        MPI_Alltoallv(send, s->counts, s->places, from, r->data, r->counts, r->places, to, WORLD));
}

static void run_alltoallw(trial *self)
{
    int counts[2][RANKS_MAX], places[RANKS_MAX];
    MPI_Datatype types[2][RANKS_MAX];

    for (int rank = 0; rank < world_size; rank++) {
        for (int i = 0; i < 2; i++) {
            layout unit = layouts[(self->number + rank + 5 * i) % layout_count];

            counts[i][rank] = units(self, rank, world_rank) * unit.count;
            types[i][rank] = unit.type;
        }
        places[rank] =
            (1 - rank) * BLOCK_UNITS_MAX * self->scale * UNIT_SPAN_MAX * (int)sizeof(int);
    }
    check(self, "alltoallw",
          MPI_Alltoallw(self->in_place ? in_place : self->send.data, counts[0], places, types[0],
                        self->recv.data, counts[1], places, types[1], WORLD));
}

static void run_trial(int number, int scale)
{
    trial self = {side_create(number + world_rank, scale),
                  side_create(number + 2 * world_rank, scale),
                  number,
                  scale,
                  number % world_size,
                  number % 2};

    fill(&self);
    run_even(&self);
    run_uneven(&self);
    run_alltoallw(&self);
    free(self.recv.arena);
    free(self.send.arena);
}

void run_moves(void)
{
    make_layouts();
    /* The number of layouts is odd, so each is tried both in place and out of place. */
    for (int number = 0; number < 2 * layout_count; number++)
        run_trial(number, 1 + number / 3 % 2);
    for (int number = 0; number < 2; number++) {
        run_trial(number, 0);
        run_trial(number, 1000);
    }
    while (--layout_count)
        MPI_Type_free(&layouts[layout_count].type);
}
