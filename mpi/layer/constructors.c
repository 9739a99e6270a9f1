/* MPI's ways of making an intra-communicator. A twin is made here and not at the first collective,
 * since ranks may first use their communicators in different orders. */
#include "twin.h"

static int add_twin(int code, MPI_Comm parent, const MPI_Comm *made)
{
    return code == MPI_SUCCESS ? twin_create(parent, *made) : code;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */

EXPORTED int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *made)
{
    twin_begin_duplicate();
    return twin_end_duplicate(PMPI_Comm_dup(comm, made));
}

EXPORTED int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made)
{
    twin_begin_duplicate();
    return twin_end_duplicate(PMPI_Comm_dup_with_info(comm, info, made));
}

EXPORTED int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request)
{
    twin_begin_duplicate();
    return twin_end_duplicate(PMPI_Comm_idup(comm, made, request));
}

#if MPI_VERSION >= 4
EXPORTED int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made,
                                     MPI_Request *request)
{
    twin_begin_duplicate();
    return twin_end_duplicate(PMPI_Comm_idup_with_info(comm, info, made, request));
}
#endif

EXPORTED int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
    return add_twin(PMPI_Comm_create(comm, group, made), comm, made);
}

EXPORTED int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
    return add_twin(PMPI_Comm_create_group(comm, group, tag, made), comm, made);
}

EXPORTED int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    return add_twin(PMPI_Comm_split(comm, color, key, made), comm, made);
}

EXPORTED int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    return add_twin(PMPI_Comm_split_type(comm, type, key, info, made), comm, made);
}

EXPORTED int MPI_Intercomm_merge(MPI_Comm comm, int high, MPI_Comm *made)
{
    return add_twin(PMPI_Intercomm_merge(comm, high, made), comm, made);
}

EXPORTED int MPI_Cart_create(MPI_Comm comm, int count, const int lengths[], const int periodic[],
                             int reorder, MPI_Comm *made)
{
    return add_twin(PMPI_Cart_create(comm, count, lengths, periodic, reorder, made), comm, made);
}

EXPORTED int MPI_Cart_sub(MPI_Comm comm, const int kept[], MPI_Comm *made)
{
    return add_twin(PMPI_Cart_sub(comm, kept, made), comm, made);
}

EXPORTED int MPI_Graph_create(MPI_Comm comm, int count, const int ends[], const int edges[],
                              int reorder, MPI_Comm *made)
{
    return add_twin(PMPI_Graph_create(comm, count, ends, edges, reorder, made), comm, made);
}

EXPORTED int MPI_Dist_graph_create(MPI_Comm comm, int count, const int sources[],
                                   const int degrees[], const int targets[], const int weights[],
                                   MPI_Info info, int reorder, MPI_Comm *made)
{
    int code = PMPI_Dist_graph_create(comm, count, sources, degrees, targets, weights, info,
                                      reorder, made);

    return add_twin(code, comm, made);
}

EXPORTED int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int source_count, const int sources[],
                                            const int source_weights[], int target_count,
                                            const int targets[], const int target_weights[],
                                            MPI_Info info, int reorder, MPI_Comm *made)
{
    int code =
        PMPI_Dist_graph_create_adjacent(comm, source_count, sources, source_weights, target_count,
                                        targets, target_weights, info, reorder, made);

    return add_twin(code, comm, made);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
