/* Buffers that MPI allows, or that both MPIs tolerate. */
#include <string.h>

#include "program.h"

static MPI_Datatype absolute(int count, void *const *ints)
{
    MPI_Aint places[2];
    MPI_Datatype type;

    for (int i = 0; i < count; i++)
        MPI_Get_address(ints[i], &places[i]);
    MPI_Type_create_hindexed_block(count, 1, places, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void use_bottom(void)
{
    static int far;
    int near = 10 + world_rank, all[RANKS_MAX] = {0};
    MPI_Datatype one = absolute(1, (void *[]){&near}), two = absolute(2, (void *[]){&near, &far});

    counted(MPI_Allgather(MPI_BOTTOM, 1, one, all, 1, MPI_INT, WORLD));
    note(all, sizeof all, "allgather from the bottom");
    far = 20 + world_rank;
    counted(MPI_Bcast(MPI_BOTTOM, 1, two, world_size - 1, WORLD));
    REQUIRE(near == 9 + world_size && far == 19 + world_size);
    MPI_Type_free(&two);
    MPI_Type_free(&one);
}

static void pass_nothing(void)
{
    int own = world_rank + 1, all[RANKS_MAX] = {0}, zeros[RANKS_MAX] = {0};
    bool at_root = world_rank == 0;
    MPI_Datatype type = at_root ? MPI_INT : MPI_DATATYPE_NULL, empty;

    counted(MPI_Bcast(NULL, 0, MPI_INT, 0, WORLD));
    counted(MPI_Allreduce(in_place, NULL, 0, MPI_INT, MPI_SUM, WORLD));
    counted(MPI_Alltoallv(all, zeros, zeros, MPI_INT, NULL, zeros, zeros, MPI_INT, WORLD));
    counted(MPI_Gather(&own, 1, MPI_INT, at_root ? all : NULL, at_root ? 1 : -1, type, 0, WORLD));
    counted(MPI_Scatter(at_root ? all : NULL, at_root ? 1 : -1, type, &own, 1, MPI_INT, 0, WORLD));
    counted(MPI_Gatherv(NULL, 0, MPI_INT, all, at_root ? zeros : NULL, at_root ? zeros : NULL, type,
                        0, WORLD));
    counted(MPI_Reduce(&own, at_root ? all : NULL, 1, MPI_INT, MPI_SUM, 0, WORLD));
    note(all, sizeof all, "arguments that only the root needs");

    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    counted(MPI_Bcast(&own, 3, empty, 0, WORLD));
    REQUIRE(own == world_rank + 1);
    MPI_Type_free(&empty);
}

static void overlap(void)
{
    /* Being constant, it lies in memory that cannot be written. */
    static const int shared[RANKS_MAX + 1] = {3, 1, 4, 5, 9};
    int twos[RANKS_MAX], ranks[RANKS_MAX], got[2] = {0}, all[RANKS_MAX + 1] = {0};

    for (int rank = 0; rank < world_size; rank++) {
        twos[rank] = 2;
        ranks[rank] = rank;
    }
    counted(MPI_Scatterv(shared, twos, ranks, MPI_INT, world_rank ? got : in_place, 2, MPI_INT, 0,
                         WORLD));
    note(got, sizeof got, "scatterv of blocks that overlap");
    counted(MPI_Scatter(shared, 1, MPI_INT, world_rank ? got : in_place, 1, MPI_INT, 0, WORLD));
    counted(MPI_Bcast(world_rank ? got : (void *)shared, 2, MPI_INT, 0, WORLD));
    note(got, sizeof got, "bcast of constants");

    all[world_rank] = world_rank + 1;
    counted(MPI_Reduce(all, world_rank ? all : got, 2, MPI_INT, MPI_SUM, 0, WORLD));
    note(got, sizeof got, "reduce with an alias that is ignored");
}

/* The standard forbids these. Each MPI refuses some, and does others as separate buffers would. */
void run_aliases(void)
{
    int all[2 * RANKS_MAX + 1] = {0};

    all[world_rank] = world_rank + 1;
    counted(MPI_Allgather(all + world_rank, 1, MPI_INT, all, 1, MPI_INT, WORLD));
    for (int rank = 0; rank < world_size; rank++)
        REQUIRE(all[rank] == rank + 1);
    counted(MPI_Alltoall(all, 1, MPI_INT, all + 1, 1, MPI_INT, WORLD));
    for (int rank = 0; rank < world_size; rank++)
        REQUIRE(all[rank + 1] == world_rank + 1);
    counted(MPI_Allreduce(all, all + 1, 2, MPI_INT, MPI_SUM, WORLD));
    REQUIRE(all[1] == world_size && all[2] == world_size * (world_size + 1) / 2);
}

/* MPI's own pairs have padding, inside or at the end. */
static void move_pairs(void)
{
    struct {
        short value;
        int index;
    } shorts[RANKS_MAX];
    struct {
        double value;
        int index;
    } doubles[RANKS_MAX];

    memset(shorts, world_rank + 1, sizeof shorts);
    memset(doubles, world_rank + 1, sizeof doubles);
    counted(MPI_Allgather(in_place, 0, MPI_DATATYPE_NULL, shorts, 1, MPI_SHORT_INT, WORLD));
    counted(MPI_Bcast(doubles, RANKS_MAX, MPI_DOUBLE_INT, 0, WORLD));
    for (int rank = 0; rank < world_size; rank++) {
        REQUIRE(shorts[rank].value == 0x0101 * (rank + 1));
        REQUIRE(shorts[rank].index == 0x01010101 * (rank + 1));
        REQUIRE(doubles[rank].index == 0x01010101);
    }
}

void run_oddities(void)
{
    use_bottom();
    pass_nothing();
    overlap();
    move_pairs();
}
