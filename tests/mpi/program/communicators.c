/* Every way of making an intra-communicator, also from several threads at once. */
#include <pthread.h>

#include "program.h"

enum {
    ALIKE_COUNT = 4,
    THREAD_COUNT = 3,
    THREAD_ROUNDS = 4,
};

static void use(MPI_Comm comm, const char *name)
{
    int members[RANKS_MAX] = {0}, sum = 0;

    if (comm == MPI_COMM_NULL)
        return;
    counted(MPI_Allgather(&world_rank, 1, MPI_INT, members, 1, MPI_INT, comm));
    counted(MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    counted(MPI_Barrier(comm));
    note(members, sizeof members, "%s, with the sum %d", name, sum);
}

static void use_and_free(MPI_Comm *comm, const char *name)
{
    use(*comm, name);
    if (*comm != MPI_COMM_NULL)
        MPI_Comm_free(comm);
}

static void make_from_ranks(void)
{
    MPI_Comm made, half, inter;
    MPI_Group all, most;
    MPI_Request request;

    MPI_Comm_split(WORLD, world_rank == 1 ? MPI_UNDEFINED : 0, -world_rank, &made);
    use_and_free(&made, "split in reverse");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    use_and_free(&made, "split by type");

    MPI_Comm_group(WORLD, &all);
    MPI_Group_excl(all, 1, (int[]){0}, &most);
    MPI_Comm_create(WORLD, most, &made);
    use_and_free(&made, "create");
    if (world_rank)
        MPI_Comm_create_group(WORLD, most, 0, &made);
    use_and_free(&made, "create from a group");
    MPI_Group_free(&most);
    MPI_Group_free(&all);

    MPI_Comm_split(WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - world_rank % 2, 0, &inter);
    MPI_Intercomm_merge(inter, world_rank % 2 == 0, &made);
    MPI_Comm_free(&inter);
    use_and_free(&made, "merge");
    MPI_Comm_idup(half, &made, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    use_and_free(&half, "half");
    use_and_free(&made, "duplicate that outlives its parent");
}

static void make_topologies(void)
{
    int next = (world_rank + 1) % world_size, last = (world_rank + world_size - 1) % world_size;
    int one = 1;
    MPI_Comm made, grid, fresh;

    MPI_Cart_create(WORLD, 2, (int[]){world_size / 2, 2}, (int[]){1, 0}, 0, &grid);
    if (grid != MPI_COMM_NULL) {
        MPI_Cart_sub(grid, (int[]){0, 1}, &made);
        use_and_free(&made, "row");
    }
    use_and_free(&grid, "grid");
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &made);
    use_and_free(&made, "graph");
    /* Open MPI can hang in it once a few dozen non-blocking collectives have used the parent. */
    MPI_Comm_dup(WORLD, &fresh);
    MPI_Dist_graph_create(fresh, 1, &world_rank, &one, &next, &one, MPI_INFO_NULL, 0, &made);
    MPI_Comm_free(&fresh);
    use_and_free(&made, "distributed graph");
    MPI_Dist_graph_create_adjacent(WORLD, 1, &last, &one, 1, &next, &one, MPI_INFO_NULL, 0, &made);
    use_and_free(&made, "adjacent graph");
}

/* The standard allows this to deadlock, and in MPICH it does. In Open MPI, the root of a short
 * broadcast waits for nobody. */
void run_disorder(void)
{
    MPI_Comm alike[ALIKE_COUNT];

    for (int i = 0; i < ALIKE_COUNT; i += 2) {
        MPI_Comm_dup(WORLD, &alike[i]);
        MPI_Comm_split(WORLD, 0, 0, &alike[i + 1]);
    }
    for (int turn = 0; turn < ALIKE_COUNT; turn++) {
        int i = world_rank == 1 ? ALIKE_COUNT - 1 - turn : turn;
        int value = world_rank == 1 ? i : -1;

        counted(MPI_Bcast(&value, 1, MPI_INT, 1, alike[i]));
        REQUIRE(value == i);
    }
    /* One is left for MPI_Finalize. */
    for (int i = 1; i < ALIKE_COUNT; i++)
        MPI_Comm_free(&alike[i]);
}

static int clean_up(MPI_Comm comm, UNUSED int key, UNUSED void *value, UNUSED void *state)
{
    use(comm, "self, within MPI_Finalize");
    use(WORLD, "world, within MPI_Finalize");
    return MPI_SUCCESS;
}

void run_communicators(void)
{
    MPI_Comm made;
    int keyval = 0;

    MPI_Comm_dup(MPI_COMM_SELF, &made);
    use_and_free(&made, "duplicate of self");
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &made);
    use_and_free(&made, "duplicate with info");
    make_from_ranks();
    make_topologies();

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
}

/* ---- Threads ---- */

typedef struct worker {
    pthread_t thread;
    MPI_Comm parent;
    int number;
} worker;

static void *work(void *argument)
{
    const worker *self = argument;
    MPI_Datatype spaced;

    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        int own = self->number * THREAD_ROUNDS + round, values[3] = {own, 0, 0};
        MPI_Comm made;

        if (round % 2)
            MPI_Comm_dup(self->parent, &made);
        else
            MPI_Comm_split(self->parent, 0, 0, &made);
        counted(MPI_Allreduce(values, values + 2, 1, MPI_INT, MPI_SUM, made));
        counted(MPI_Bcast(values, 1, spaced, round % world_size, made));
        REQUIRE(values[0] == own && values[2] == own * world_size);
        MPI_Comm_free(&made);
    }
    MPI_Type_free(&spaced);
    return NULL;
}

void run_threads(void)
{
    worker workers[THREAD_COUNT];
    int level = 0;

    MPI_Query_thread(&level);
    REQUIRE(level == MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREAD_COUNT; i++) {
        workers[i].number = i;
        MPI_Comm_dup(WORLD, &workers[i].parent);
    }
    for (int i = 0; i < THREAD_COUNT; i++) {
        worker *next = &workers[(i + world_rank) % THREAD_COUNT];

        REQUIRE(pthread_create(&next->thread, NULL, work, next) == 0);
    }
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREAD_COUNT; i++)
        MPI_Comm_free(&workers[i].parent);
}
