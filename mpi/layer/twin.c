/* Subgroups with the same parent and ranks are told apart by the order in which they are made. So
 * all ranks must make them in one order, whatever their threads do. */
#include "twin.h"

#include <pthread.h>
#include <stdlib.h>

#include "progress.h"
#include "report.h"

static const char no_memory[] = "there is no memory for a communicator's group";

static int keyval;
static twin world;
/* The parent of all twins but duplicates. It has the ranks of MPI_COMM_WORLD. */
static plait_comm *ancestor;
static _Thread_local bool duplicating;

static int *first_ranks(int count)
{
    int *ranks = malloc((size_t)count * sizeof *ranks);

    for (int i = 0; ranks && i < count; i++)
        ranks[i] = i;
    return ranks;
}

/* With ranks that are right, only memory can be lacking. */
static plait_comm *open_subgroup(plait_comm *parent, const int *ranks, int count)
{
    plait_comm *group = NULL;

    return ranks && plait_subgroup(parent, ranks, count, &group) == PLAIT_OK ? group : NULL;
}

static plait_comm *open_duplicate(plait_comm *parent)
{
    int *ranks = first_ranks(plait_size(parent));
    plait_comm *group = open_subgroup(parent, ranks, plait_size(parent));

    free(ranks);
    return group;
}

static twin *wrap(plait_comm *group)
{
    twin *made = group ? malloc(sizeof *made) : NULL;

    if (made)
        *made = (twin){.group = group, .rank = plait_rank(group), .size = plait_size(group)};
    else
        progress_finalize_quietly(group);
    return made;
}

static bool attach(MPI_Comm comm, plait_comm *group)
{
    twin *made = wrap(group);

    return made && PMPI_Comm_set_attr(comm, keyval, made) == MPI_SUCCESS;
}

/* ---- The attribute, and duplicates ---- */

void twin_begin_duplicate(void)
{
    duplicating = true;
}

int twin_end_duplicate(int code)
{
    duplicating = false;
    return code;
}

/* Duplicating is collective, so a communicator's ranks all do it in one order. But Open MPI also
 * copies attributes in MPI_Comm_create_group, which only some of them call. */
static int copy_attribute(UNUSED MPI_Comm comm, UNUSED int key, UNUSED void *state, void *original,
                          void *copy, int *copied)
{
    bool wanted = duplicating && world.group;
    twin *made = wanted ? wrap(open_duplicate(((twin *)original)->group)) : NULL;

    *(twin **)copy = made;
    *copied = made != NULL;
    return made || !wanted ? MPI_SUCCESS : report_code(no_memory);
}

/* A failure has been reported by the call that met it. */
static int delete_attribute(UNUSED MPI_Comm comm, UNUSED int key, void *value, UNUSED void *state)
{
    if (value != &world) {
        progress_finalize_quietly(((twin *)value)->group);
        free(value);
    }
    return MPI_SUCCESS;
}

const char *twins_open(plait_comm *job)
{
    int rank = plait_rank(job);

    PMPI_Comm_create_keyval(copy_attribute, delete_attribute, &keyval, NULL);
    ancestor = open_duplicate(job);
    if (!ancestor || !attach(MPI_COMM_SELF, open_subgroup(ancestor, &rank, 1)))
        return no_memory;
    world = (twin){MPI_COMM_WORLD, job, rank, plait_size(job), 0};
    PMPI_Comm_set_attr(MPI_COMM_WORLD, keyval, &world);
    return NULL;
}

plait_status twins_close(void)
{
    plait_comm *job = world.group;

    world.group = NULL;
    PMPI_Comm_free_keyval(&keyval);
    plait_finalize(ancestor);
    return plait_finalize(job);
}

twin *twin_of(MPI_Comm comm)
{
    twin *found = NULL;
    int present = 0;

    if (!world.group || !comm || comm == MPI_COMM_NULL)
        return NULL;
    if (comm == MPI_COMM_WORLD)
        return &world;
    if (PMPI_Comm_get_attr(comm, keyval, &found, &present) != MPI_SUCCESS || !present)
        return NULL;
    /* A duplicate's twin is made before its handle is known. */
    found->comm = comm;
    return found;
}

/* ---- Other constructors ---- */

static bool is_inter(MPI_Comm comm)
{
    int inter = 0;

    PMPI_Comm_test_inter(comm, &inter);
    return inter;
}

/* Returns whether all are in MPI_COMM_WORLD. If one is a stranger to this rank, then every rank has
 * a stranger in the communicator. */
static bool translate_to_world(MPI_Comm comm, const int *ranks, int count, int *out)
{
    MPI_Group members, everyone;
    int known = 0;

    PMPI_Comm_group(comm, &members);
    PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    PMPI_Group_translate_ranks(members, count, ranks, everyone, out);
    PMPI_Group_free(&everyone);
    PMPI_Group_free(&members);
    while (known < count && out[known] != MPI_UNDEFINED)
        known++;
    return known == count;
}

/* Threads may be making several communicators with these ranks. All of those have the same rank 0,
 * which lets one through at a time. The others need no lock to get here, so it cannot deadlock. */
static plait_comm *open_in_turn(MPI_Comm comm, const int *ranks, int count)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    bool leads = ranks[0] == world.rank;

    if (leads)
        pthread_mutex_lock(&turn);
    PMPI_Barrier(comm);

    plait_comm *group = open_subgroup(ancestor, ranks, count);
    PMPI_Barrier(comm);
    if (leads)
        pthread_mutex_unlock(&turn);
    return group;
}

int twin_create(MPI_Comm parent, MPI_Comm made)
{
    int size = 0;

    /* What comes from a session has no twin, and may not be compared with MPI_COMM_WORLD. */
    if (!world.group || made == MPI_COMM_NULL || is_inter(made) ||
        !(twin_of(parent) || is_inter(parent)))
        return MPI_SUCCESS;
    PMPI_Comm_size(made, &size);

    int *ranks = first_ranks(size), *in_world = first_ranks(size);
    bool failed = !ranks || !in_world ||
                  (translate_to_world(made, ranks, size, in_world) &&
                   !attach(made, open_in_turn(made, in_world, size)));
    free(in_world);
    free(ranks);
    return failed ? report_failure(parent, no_memory) : MPI_SUCCESS;
}

/* ---- Calls ---- */

int twin_end_call(twin *self, plait_status status)
{
    /* The other statuses, eviction and lack of quorum too, have failed the group already. */
    if (status == PLAIT_ERROR_ARGUMENT || status == PLAIT_ERROR_MEMORY)
        return twin_give_up(self, plait_last_error());
    if (status != PLAIT_OK)
        return report_failure(self->comm, plait_last_error());
    progress_note_call(&self->call_count);
    return MPI_SUCCESS;
}

int twin_give_up(twin *self, const char *text)
{
    plait_abort(self->group);
    return report_failure(self->comm, text);
}
