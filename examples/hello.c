/* Sums a number from every rank. Run it with: plait run -n 4 ./hello */
#include <stdio.h>

#include <plait/plait.h>

static int fail(void)
{
    fprintf(stderr, "hello: %s\n", plait_last_error());
    return 1;
}

int main(void)
{
    plait_comm *comm;

    if (plait_init(NULL, &comm) != PLAIT_OK)
        return fail();

    float mine = (float)plait_rank(comm) + 1;
    float sum;

    if (plait_allreduce(comm, &mine, &sum, 1, PLAIT_FLOAT32, PLAIT_SUM, NULL) != PLAIT_OK)
        return fail();
    printf("rank %d of %d: the sum is %g\n", plait_rank(comm), plait_size(comm), sum);
    return plait_finalize(comm) == PLAIT_OK ? 0 : fail();
}
