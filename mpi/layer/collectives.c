/* MPI's blocking collectives. Each only puts its arguments into a description. */
#include "move.h"
#include "reduce.h"
#include "report.h"
#include "twin.h"

static given even(const void *base, MPI_Count count, MPI_Datatype type)
{
    return (given){.base = base, .count = count, .type = type};
}

static given uneven(const void *base, numbers counts, numbers displacements, MPI_Datatype type)
{
    return (given){.base = base, .type = type, .counts = counts, .displacements = displacements};
}

EXPORTED int MPI_Barrier(MPI_Comm comm)
{
    twin *among = twin_of(comm);
    int code = among ? twin_end_call(among, plait_barrier(among->group, NULL)) : LEFT_TO_MPI;

    return report_call(code) ? PMPI_Barrier(comm) : code;
}

#define FORM(name) name
#define COUNT int
#define DISPLACEMENT int
#include "counted.h"

#if MPI_VERSION >= 4
#define FORM(name) name##_c
#define COUNT MPI_Count
#define DISPLACEMENT MPI_Aint
#include "counted.h" /* NOLINT(readability-duplicate-include) */
#endif
