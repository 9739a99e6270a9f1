#include "local.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    TAG_COUNT = 32768, /* what every MPI has */
    PIECE_BYTES = 1 << 30,
};

static MPI_Comm private_self;

int local_open(void)
{
    int code = PMPI_Comm_dup(MPI_COMM_SELF, &private_self);

    return code == MPI_SUCCESS ? PMPI_Comm_set_errhandler(private_self, MPI_ERRORS_RETURN) : code;
}

void local_close(void)
{
    PMPI_Comm_free(&private_self);
}

bool local_accepts_type(MPI_Datatype type)
{
    static const char unread;

    return PMPI_Send(&unread, 1, type, MPI_PROC_NULL, 0, private_self) == MPI_SUCCESS;
}

/* It depends on how MPI was built and is set. */
bool local_accepts_alias(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int both = 0;

    pthread_mutex_lock(&lock);

    int code = PMPI_Reduce(&both, &both, 1, MPI_INT, MPI_SUM, 0, private_self);
    pthread_mutex_unlock(&lock);
    return code == MPI_SUCCESS;
}

/* ---- Packing ----
 *
 * By a message to this process itself, since MPI_Pack stops at 2 GiB. */

/* Keeps threads from receiving each other's messages. */
static int next_tag(void)
{
    static atomic_uint count;

    return (int)(count++ % TAG_COUNT);
}

#if MPI_VERSION >= 4

static int copy(const void *from, MPI_Count from_count, MPI_Datatype from_type, void *to,
                MPI_Count to_count, MPI_Datatype to_type)
{
    int tag = next_tag();

    return PMPI_Sendrecv_c(from, from_count, from_type, 0, tag, to, to_count, to_type, 0, tag,
                           private_self, MPI_STATUS_IGNORE);
}

#else

/* Only a count of bytes can pass INT_MAX here. It becomes one element of a new type. */
static int narrow(MPI_Count count, MPI_Datatype *type)
{
    if (count <= INT_MAX)
        return (int)count;

    int lengths[] = {(int)(count / PIECE_BYTES), (int)(count % PIECE_BYTES)};
    MPI_Aint places[] = {0, (MPI_Aint)count - lengths[1]};
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, *type};

    PMPI_Type_contiguous(PIECE_BYTES, *type, &types[0]);
    PMPI_Type_create_struct(2, lengths, places, types, type);
    PMPI_Type_commit(type);
    PMPI_Type_free(&types[0]);
    return 1;
}

static int copy(const void *from, MPI_Count from_count, MPI_Datatype from_type, void *to,
                MPI_Count to_count, MPI_Datatype to_type)
{
    int sent = narrow(from_count, &from_type), received = narrow(to_count, &to_type);
    int tag = next_tag();
    int code = PMPI_Sendrecv(from, sent, from_type, 0, tag, to, received, to_type, 0, tag,
                             private_self, MPI_STATUS_IGNORE);

    if (sent != from_count)
        PMPI_Type_free(&from_type);
    if (received != to_count)
        PMPI_Type_free(&to_type);
    return code;
}

#endif

int local_pack(const void *from, MPI_Count count, MPI_Datatype type, void *to, size_t bytes)
{
    return copy(from, count, type, to, (MPI_Count)bytes, MPI_PACKED);
}

int local_unpack(const void *from, size_t bytes, void *to, MPI_Count count, MPI_Datatype type)
{
    return copy(from, (MPI_Count)bytes, MPI_PACKED, to, count, type);
}
