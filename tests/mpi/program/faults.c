/* Calls that are wrong. */
#include <unistd.h>

#include "program.h"

static int handled_count;

static void handle(UNUSED MPI_Comm *comm, UNUSED int *code, ...)
{
    handled_count++;
}

static void catch_errors(void)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static void refused(const char *name, int code)
{
    int class = 0;

    MPI_Error_class(counted(code), &class);
    REQUIRE(class != MPI_SUCCESS);
    note(NULL, 0, "%s gives class %d, after %d calls of the handler", name, class, handled_count);
}

void run_invalid(void)
{
    int in[RANKS_MAX] = {0}, out[RANKS_MAX] = {0}, negative[RANKS_MAX] = {-1};
    MPI_Datatype raw;

    catch_errors();
    MPI_Type_contiguous(2, MPI_INT, &raw);
    refused("no communicator", MPI_Barrier(MPI_COMM_NULL));
    refused("a high root", MPI_Bcast(in, 1, MPI_INT, world_size, WORLD));
    refused("a low root", MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, -7, WORLD));
    refused("a negative count", MPI_Allgather(in, -1, MPI_INT, out, -1, MPI_INT, WORLD));

    refused("a negative block",
            MPI_Alltoallv(in, negative, in, MPI_INT, out, negative, in, MPI_INT, WORLD));
    refused("a negative share", MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, WORLD));
    refused("no type", MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, WORLD));
    refused("an uncommitted type", MPI_Bcast(in, 1, raw, 0, WORLD));
    refused("no operation", MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD));
    refused("bits of floats", MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD));
    refused("an alias", MPI_Allreduce(in, in, 2, MPI_INT, MPI_SUM, WORLD));
    refused("a result in place", MPI_Allreduce(in, in_place, 1, MPI_INT, MPI_SUM, WORLD));
    refused("a gathering in place", MPI_Allgather(in, 1, MPI_INT, in_place, 1, MPI_INT, WORLD));
    MPI_Type_free(&raw);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static int add_unequal_counts(void)
{
    int values[2] = {0};

    return counted(MPI_Allreduce(in_place, values, world_rank ? 1 : 2, MPI_INT, MPI_SUM, WORLD));
}

void run_mismatch(void)
{
    add_unequal_counts();
}

void run_caught_mismatch(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int class = 0, length = 0;

    catch_errors();

    int code = add_unequal_counts();
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    REQUIRE(class != MPI_SUCCESS && handled_count == 1);
    note(NULL, 0, "%s", text);
}

/* Rank 1 stays away until the job is ended. */
void run_late(void)
{
    while (world_rank == 1)
        pause();
    counted(MPI_Barrier(WORLD));
}
