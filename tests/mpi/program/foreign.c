/* Collectives that only MPI can make. */
#include <complex.h>

#include "program.h"

static void subtract(void *in, void *out, int *count, UNUSED MPI_Datatype *type)
{
    for (int i = 0; i < *count; i++)
        ((int *)out)[i] = ((int *)in)[i] - ((int *)out)[i];
}

static void reduce_strangely(void)
{
    int pair[2] = {world_rank % 2, world_rank}, five = 5;
    long double wide = world_rank;
    double complex turn = I;
    MPI_Op op;

    counted(MPI_Allreduce(in_place, pair, 1, MPI_2INT, MPI_MAXLOC, WORLD));
    REQUIRE(pair[0] == 1 && pair[1] == 1);
    counted(MPI_Allreduce(in_place, &wide, 1, MPI_LONG_DOUBLE, MPI_MAX, WORLD));
    REQUIRE(wide == world_size - 1);
    counted(MPI_Allreduce(in_place, &turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, WORLD));
    note(NULL, 0, "a complex product of %d%+di", (int)creal(turn), (int)cimag(turn));
    MPI_Op_create(subtract, 0, &op);
    counted(MPI_Allreduce(in_place, pair, 2, MPI_INT, op, WORLD));
    MPI_Op_free(&op);
    counted(MPI_Allreduce(in_place, &five, 1, MPI_INT, MPI_LOR, MPI_COMM_SELF));
    note(pair, sizeof pair, "an operation of the program's own, and %d alone", five);
}

static void add_ranks(MPI_Comm comm, const char *name)
{
    int own = world_rank + 1, sum = 0;

    counted(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm));
    counted(MPI_Barrier(comm));
    note(NULL, 0, "%s, with the sum %d", name, sum);
}

void run_foreign(void)
{
    MPI_Comm half, inter, part;

    reduce_strangely();
    MPI_Comm_split(WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - world_rank % 2, 0, &inter);
    add_ranks(inter, "inter-communicator");
    MPI_Comm_split(inter, 0, 0, &part);
    add_ranks(part, "its split");
    MPI_Comm_free(&part);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

void run_spawn(void)
{
    MPI_Comm inter, merged;

    MPI_Comm_get_parent(&inter);

    bool is_child = inter != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(command_line[0], (char *[]){command_line[1], "spawn", NULL}, 1,
                       MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(inter, is_child, &merged);
    add_ranks(merged, "parents and child");
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

void run_session(void)
{
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Group all;
    MPI_Comm comm, part;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    add_ranks(comm, "from a session");
    MPI_Comm_split(comm, 0, 0, &part);
    add_ranks(part, "its split");
    MPI_Comm_free(&part);
    MPI_Comm_free(&comm);
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);
#endif
}
