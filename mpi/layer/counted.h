/* The collectives that take counts. collectives.c includes this once for each form of them, having
 * defined FORM, which makes a function's name, and the types COUNT and DISPLACEMENT. */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */

EXPORTED int FORM(MPI_Bcast)(void *data, COUNT count, MPI_Datatype type, int root, MPI_Comm comm)
{
    given both = even(data, count, type);
    int code = move_run(BROADCAST, &both, &both, root, comm);

    return report_call(code) ? FORM(PMPI_Bcast)(data, count, type, root, comm) : code;
}

EXPORTED int FORM(MPI_Gather)(const void *send, COUNT send_count, MPI_Datatype send_type,
                              void *recv, COUNT recv_count, MPI_Datatype recv_type, int root,
                              MPI_Comm comm)
{
    given from = even(send, send_count, send_type), to = even(recv, recv_count, recv_type);
    int code = move_run(GATHER, &from, &to, root, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Gather)(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
}

EXPORTED int FORM(MPI_Gatherv)(const void *send, COUNT send_count, MPI_Datatype send_type,
                               void *recv, const COUNT counts[], const DISPLACEMENT places[],
                               MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    given from = even(send, send_count, send_type);
    given to = uneven(recv, NUMBERS(counts), NUMBERS(places), recv_type);
    int code = move_run(GATHER, &from, &to, root, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Gatherv)(send, send_count, send_type, recv, counts, places, recv_type, root,
                              comm);
}

EXPORTED int FORM(MPI_Scatter)(const void *send, COUNT send_count, MPI_Datatype send_type,
                               void *recv, COUNT recv_count, MPI_Datatype recv_type, int root,
                               MPI_Comm comm)
{
    given from = even(send, send_count, send_type), to = even(recv, recv_count, recv_type);
    int code = move_run(SCATTER, &from, &to, root, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Scatter)(send, send_count, send_type, recv, recv_count, recv_type, root, comm);
}

EXPORTED int FORM(MPI_Scatterv)(const void *send, const COUNT counts[], const DISPLACEMENT places[],
                                MPI_Datatype send_type, void *recv, COUNT recv_count,
                                MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    given from = uneven(send, NUMBERS(counts), NUMBERS(places), send_type);
    given to = even(recv, recv_count, recv_type);
    int code = move_run(SCATTER, &from, &to, root, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Scatterv)(send, counts, places, send_type, recv, recv_count, recv_type, root,
                               comm);
}

EXPORTED int FORM(MPI_Allgather)(const void *send, COUNT send_count, MPI_Datatype send_type,
                                 void *recv, COUNT recv_count, MPI_Datatype recv_type,
                                 MPI_Comm comm)
{
    given from = even(send, send_count, send_type), to = even(recv, recv_count, recv_type);
    int code = move_run(ALLGATHER, &from, &to, 0, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Allgather)(send, send_count, send_type, recv, recv_count, recv_type, comm);
}

EXPORTED int FORM(MPI_Allgatherv)(const void *send, COUNT send_count, MPI_Datatype send_type,
                                  void *recv, const COUNT counts[], const DISPLACEMENT places[],
                                  MPI_Datatype recv_type, MPI_Comm comm)
{
    given from = even(send, send_count, send_type);
    given to = uneven(recv, NUMBERS(counts), NUMBERS(places), recv_type);
    int code = move_run(ALLGATHER, &from, &to, 0, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Allgatherv)(send, send_count, send_type, recv, counts, places, recv_type,
                                 comm);
}

EXPORTED int FORM(MPI_Alltoall)(const void *send, COUNT send_count, MPI_Datatype send_type,
                                void *recv, COUNT recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    given from = even(send, send_count, send_type), to = even(recv, recv_count, recv_type);
    int code = move_run(ALLTOALL, &from, &to, 0, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Alltoall)(send, send_count, send_type, recv, recv_count, recv_type, comm);
}

EXPORTED int FORM(MPI_Alltoallv)(const void *send, const COUNT send_counts[],
                                 const DISPLACEMENT send_places[], MPI_Datatype send_type,
                                 void *recv, const COUNT recv_counts[],
                                 const DISPLACEMENT recv_places[], MPI_Datatype recv_type,
                                 MPI_Comm comm)
{
    given from = uneven(send, NUMBERS(send_counts), NUMBERS(send_places), send_type);
    given to = uneven(recv, NUMBERS(recv_counts), NUMBERS(recv_places), recv_type);
    int code = move_run(ALLTOALL, &from, &to, 0, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Alltoallv)(send, send_counts, send_places, send_type, recv, recv_counts,
                                recv_places, recv_type, comm);
}

EXPORTED int FORM(MPI_Alltoallw)(const void *send, const COUNT send_counts[],
                                 const DISPLACEMENT send_places[], const MPI_Datatype send_types[],
                                 void *recv, const COUNT recv_counts[],
                                 const DISPLACEMENT recv_places[], const MPI_Datatype recv_types[],
                                 MPI_Comm comm)
{
    given from = uneven(send, NUMBERS(send_counts), NUMBERS(send_places), MPI_DATATYPE_NULL);
    given to = uneven(recv, NUMBERS(recv_counts), NUMBERS(recv_places), MPI_DATATYPE_NULL);

    from.types = send_types;
    to.types = recv_types;

    int code = move_run(ALLTOALL, &from, &to, 0, comm);
    if (!report_call(code))
        return code;
    return FORM(PMPI_Alltoallw)(send, send_counts, send_places, send_types, recv, recv_counts,
                                recv_places, recv_types, comm);
}

EXPORTED int FORM(MPI_Reduce)(const void *send, void *recv, COUNT count, MPI_Datatype type,
                              MPI_Op op, int root, MPI_Comm comm)
{
    int code = reduce_run(&(reduction){REDUCE, send, recv, type, op, count, .root = root}, comm);

    return report_call(code) ? FORM(PMPI_Reduce)(send, recv, count, type, op, root, comm) : code;
}

EXPORTED int FORM(MPI_Allreduce)(const void *send, void *recv, COUNT count, MPI_Datatype type,
                                 MPI_Op op, MPI_Comm comm)
{
    int code = reduce_run(&(reduction){ALLREDUCE, send, recv, type, op, .count = count}, comm);

    return report_call(code) ? FORM(PMPI_Allreduce)(send, recv, count, type, op, comm) : code;
}

EXPORTED int FORM(MPI_Reduce_scatter)(const void *send, void *recv, const COUNT counts[],
                                      MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    reduction call = {REDUCE_SCATTER, send, recv, type, op, .counts = NUMBERS(counts)};
    int code = reduce_run(&call, comm);

    return report_call(code) ? FORM(PMPI_Reduce_scatter)(send, recv, counts, type, op, comm) : code;
}

EXPORTED int FORM(MPI_Reduce_scatter_block)(const void *send, void *recv, COUNT count,
                                            MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    int code = reduce_run(&(reduction){REDUCE_SCATTER, send, recv, type, op, .count = count}, comm);

    if (!report_call(code))
        return code;
    return FORM(PMPI_Reduce_scatter_block)(send, recv, count, type, op, comm);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

#undef FORM
#undef COUNT
#undef DISPLACEMENT
