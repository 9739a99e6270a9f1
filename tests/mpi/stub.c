/* An MPI that the preload does not know, and with STUB_USER a program that uses it. */
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Open MPI's. */
enum {
    PROC_NULL = -2,
    ROOT = -4
};

EXPORTED int MPI_Init(int *argc, char ***argv);
EXPORTED int MPI_Bcast(void *data, int count, int type, int root, int comm);
EXPORTED int MPI_Comm_test_inter(int comm, int *flag);
EXPORTED int MPI_Comm_remote_size(int comm, int *size);
EXPORTED int MPI_Gatherv(void *send, int count, int type, void *recv, const int *counts,
                         const int *offsets, int recv_type, int root, int comm);

#ifdef STUB_USER

/* Only the preload has it. */
__attribute__((weak)) int MPI_Gatherv_c(void *send, int64_t count, int type, void *recv,
                                        const int64_t *counts, const int64_t *offsets,
                                        int recv_type, int root, int comm);

static int gather(int root)
{
    const int64_t counts[] = {5, 6}, offsets[] = {0, 7};

    return MPI_Gatherv_c(NULL, 0, 0, NULL, counts, offsets, 0, root, 0);
}

int main(int argc, char **argv)
{
    int data = 0;

    return MPI_Init(&argc, &argv) != 0 || MPI_Bcast(&data, 1, 2, 3, 4) != 7 || data != 1234 ||
           gather(ROOT) != 567 || gather(PROC_NULL) != 0;
}

#else

int MPI_Init(int *argc, char ***argv)
{
    return !argc || !argv;
}

int MPI_Bcast(void *data, int count, int type, int root, int comm)
{
    *(int *)data = count * 1000 + type * 100 + root * 10 + comm;
    return 7;
}

int MPI_Comm_test_inter(int comm, int *flag)
{
    *flag = 1;
    return comm;
}

int MPI_Comm_remote_size(int comm, int *size)
{
    *size = 2;
    return comm;
}

/* Shows what it was given of the arrays. */
int MPI_Gatherv(void *send, int count, int type, void *recv, const int *counts, const int *offsets,
                int recv_type, int root, int comm)
{
    if (send || count || type || recv || recv_type || !root || comm)
        return -1;
    return counts ? counts[0] * 100 + counts[1] * 10 + offsets[1] : 0;
}

#endif
