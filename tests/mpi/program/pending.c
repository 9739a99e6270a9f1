/* Messages that only arrive if MPI makes progress on a rank that is in a collective. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "program.h"

enum {
    INTS = 1 << 18
};

static int data[2 * INTS];

/* With gaps, so that the receiver cannot fetch the data by itself. */
static void start(MPI_Request *request, bool sends, int other)
{
    MPI_Datatype spaced;

    MPI_Type_vector(INTS, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < 2 * INTS; i++)
        data[i] = sends ? i : -1;
    if (sends)
        MPI_Isend(data, 1, spaced, other, 0, WORLD, request);
    else
        MPI_Irecv(data, 1, spaced, other, 0, WORLD, request);
    MPI_Type_free(&spaced);
}

static void finish(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*): start made it */
    REQUIRE(data[0] == 0 && data[2 * INTS - 2] == 2 * INTS - 2);
}

/* Rank 1 comes to the barrier only once the message has passed. */
static void wait_in_barrier(int sender)
{
    MPI_Request request;

    if (world_rank > 1) {
        counted(MPI_Barrier(WORLD));
        return;
    }
    start(&request, world_rank == sender, 1 - world_rank);
    if (world_rank == 0)
        counted(MPI_Barrier(WORLD));
    finish(&request);
    if (world_rank == 1)
        counted(MPI_Barrier(WORLD));
}

void run_pending(void)
{
    wait_in_barrier(0);
    wait_in_barrier(1);
}

/* Rank 0 never has to wait in a collective, and goes on until rank 1 says that it has the data. */
void run_busy(void)
{
    MPI_Request request;
    char path[4096];

    snprintf(path, sizeof path, "%s/arrived", command_line[1]);
    if (world_rank > 1)
        return;
    start(&request, world_rank == 0, 1 - world_rank);
    while (world_rank == 0 && rmdir(path) != 0)
        counted(MPI_Barrier(MPI_COMM_SELF));
    finish(&request);
    REQUIRE(world_rank == 0 || mkdir(path, 0700) == 0);
}
