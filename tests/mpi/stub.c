/* An MPI that the preload does not know, and with STUB_USER a program that uses it. */
int MPI_Init(int *argc, char ***argv);
int MPI_Bcast(void *data, int count, int type, int root, int comm);

#ifdef STUB_USER

int main(int argc, char **argv)
{
    int data = 0;

    return MPI_Init(&argc, &argv) != 0 || MPI_Bcast(&data, 1, 2, 3, 4) != 7 || data != 1234;
}

#else

__attribute__((visibility("default"))) int MPI_Init(int *argc, char ***argv)
{
    return !argc || !argv;
}

__attribute__((visibility("default"))) int MPI_Bcast(void *data, int count, int type, int root,
                                                     int comm)
{
    *(int *)data = count * 1000 + type * 100 + root * 10 + comm;
    return 7;
}

#endif
