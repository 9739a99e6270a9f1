#include "io/join/launch.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/units.h"
#include "io/join/address.h"
#include "io/join/nodelist.h"

enum {
    DEFAULT_MASTER_PORT = 29500,
    /* Slurm's steps take pairs of ports from 20000 to 29381: below the default, and below those
     * that the kernel hands out. The count is prime, so that jobs and steps spread over all. */
    SLURM_FIRST_PORT = 20000,
    SLURM_PORT_PAIRS = 4691,
    SLURM_STEPS_APART = 61,
};

/* The names of a launcher's variables. */
typedef struct launcher {
    const char *rank, *size, *local_size;
} launcher;

static const launcher launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
};
static const launcher slurm_step = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL};
static const launcher slurm_job = {"SLURM_PROCID", "SLURM_NTASKS", NULL};

/* Leaves the value as it is if the variable is unset. */
static plait_status read_number(char *const *environment, const char *name, int least, int most,
                                int *value, fault *why)
{
    const char *text = environment_get(environment, name);
    int64_t number = *value;

    if (text && parse_integer(text, least, most, &number, why))
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s: %s", name, why->text);
    *value = (int)number;
    return PLAIT_OK;
}

/* -1 if the variable is unset or no number. */
static int64_t peek_number(char *const *environment, const char *name)
{
    const char *text = environment_get(environment, name);
    int64_t number = -1;
    fault ignored;

    return text && !parse_integer(text, 0, UINT32_MAX, &number, &ignored) ? number : -1;
}

static const char *first_set(char *const *environment, const char *name, const char *otherwise)
{
    return environment_get(environment, name) ? name : otherwise;
}

/* NULL outside srun. A batch script has a rank and a size too, but it is the only process. */
static const launcher *find_slurm(char *const *environment)
{
    const char *kind = environment_get(environment, "ENVIRONMENT");

    if (!environment_get(environment, slurm_step.rank))
        return NULL;
    if (environment_get(environment, slurm_step.size))
        return &slurm_step;
    if (!environment_get(environment, slurm_job.size) || (kind && strcmp(kind, "BATCH") == 0))
        return NULL;
    return &slurm_job;
}

/* The first that gives both rank and size. Failing that torchrun's, which people set by hand. */
static const launcher *find_launcher(char *const *environment)
{
    const launcher *slurm = find_slurm(environment);

    for (const launcher *it = launchers; it < launchers + COUNT_OF(launchers); it++)
        if (environment_get(environment, it->rank) && environment_get(environment, it->size))
            return it;
    return slurm ? slurm : launchers;
}

static plait_status read_place(const plait_config *config, char *const *environment, launch *out,
                               fault *why)
{
    const launcher *names = find_launcher(environment);
    int rank = config->rank, size = config->size;

    if (rank < -1)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the config's rank is %d; ranks count from 0",
                         rank);
    if (size < 0 || size > RANKS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the config's size is %d; a job has 1 to %d ranks", size, RANKS_MAX);
    if ((!size && read_number(environment, names->size, 1, RANKS_MAX, &size, why)) ||
        (rank < 0 && config->size != 1 &&
         read_number(environment, names->rank, 0, RANKS_MAX - 1, &rank, why)))
        return why->status;
    if (rank >= 0 && !size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "this is rank %d, but the number of ranks is unknown; set WORLD_SIZE",
                         rank);
    if (rank < 0 && size > 1)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the job has %d ranks, but this one's number is unknown; set RANK", size);
    out->rank = MAX(rank, 0);
    out->size = MAX(size, 1);
    if (out->rank >= out->size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s is %d, but %s is %d; ranks count from 0",
                         config->rank < 0 ? names->rank : "the config's rank", rank,
                         config->size ? "the config's size" : names->size, size);
    return PLAIT_OK;
}

static bool describes(char *const *environment, const launcher *names, const launch *place)
{
    return names && peek_number(environment, names->size) == place->size &&
           peek_number(environment, names->rank) == place->rank;
}

static bool launcher_says_local(char *const *environment, const launch *place)
{
    const char *nodes = first_set(environment, "SLURM_STEP_NUM_NODES", "SLURM_NNODES");

    for (const launcher *it = launchers; it < launchers + COUNT_OF(launchers); it++)
        if (peek_number(environment, it->size) == place->size &&
            peek_number(environment, it->local_size) == place->size)
            return true;
    return describes(environment, find_slurm(environment), place) &&
           peek_number(environment, nodes) == 1;
}

static int slurm_port(char *const *environment)
{
    int64_t job = peek_number(environment, first_set(environment, "SLURM_JOB_ID", "SLURM_JOBID"));
    int64_t step =
        peek_number(environment, first_set(environment, "SLURM_STEP_ID", "SLURM_STEPID"));

    if (job < 0)
        return DEFAULT_MASTER_PORT;
    return SLURM_FIRST_PORT +
           2 * (int)((job * SLURM_STEPS_APART + MAX(step, 0)) % SLURM_PORT_PAIRS);
}

static plait_status read_slurm_master(char *const *environment, launch *out, fault *why)
{
    const char *name = first_set(environment, "SLURM_STEP_NODELIST",
                                 first_set(environment, "SLURM_JOB_NODELIST", "SLURM_NODELIST"));
    const char *nodes = environment_get(environment, name);

    if (nodes && !nodelist_first(nodes, out->master, sizeof out->master))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s: \"%.64s\" is not a list of hosts; set MASTER_ADDR to rank 0's host",
                         name, nodes);
    return PLAIT_OK;
}

static plait_status copy_master(const char *text, launch *out, fault *why)
{
    size_t length = strlen(text);
    const char *colon = strchr(text, ':');
    int bracketed = text[0] == '[' && text[length - 1] == ']';

    if (length >= sizeof out->master || strpbrk(text + bracketed, "[/ \t\r\n") ||
        (text[0] == '[' && !bracketed) || (colon && !strchr(colon + 1, ':')))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "MASTER_ADDR: \"%.64s\" is not a host's name or address; a port goes in "
                         "MASTER_PORT",
                         text);
    snprintf(out->master, sizeof out->master, "%.*s", (int)length - 2 * bracketed,
             text + bracketed);
    return PLAIT_OK;
}

static plait_status read_master(const char *given, bool under_srun, char *const *environment,
                                launch *out, fault *why)
{
    address literal;

    if (given ? copy_master(given, out, why)
              : under_srun && read_slurm_master(environment, out, why))
        return why->status;
    if (address_parse(out->master, &literal) && address_is_loopback(&literal)) {
        out->loopback_only = true;
    } else if (out->loopback_only || strcmp(out->master, "localhost") == 0) {
        out->loopback_only = true;
        snprintf(out->master, sizeof out->master, "127.0.0.1");
    } else if (!*out->master) {
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the job's %d ranks may be on several hosts, but MASTER_ADDR is not set; "
                         "set it to rank 0's host on every rank (Open MPI: mpirun -x "
                         "MASTER_ADDR=HOST; MPICH: mpirun -genv MASTER_ADDR HOST)",
                         out->size);
    }
    return PLAIT_OK;
}

void launch_set_port(launch *self, const settings *options, uint16_t port)
{
    bool is_open = port >= options->first_port && port <= options->last_port;

    self->port = port;
    self->firewall_port = self->loopback_only || is_open ? 0 : options->last_port;
}

/* The port that is passed is the default of MASTER_PORT, or 0 for none. */
static plait_status read_port(const plait_config *config, const settings *options,
                              char *const *environment, int port, launch *out, fault *why)
{
    if (config->master_port < 0 || config->master_port >= UINT16_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the config's master_port is %d; give one from 1 to 65534",
                         config->master_port);
    if (config->master_port)
        port = config->master_port;
    else if (read_number(environment, "MASTER_PORT", 1, UINT16_MAX - 1, &port, why))
        return why->status;
    if (port)
        launch_set_port(out, options, (uint16_t)(port + 1));
    return PLAIT_OK;
}

static const char *given_master(const plait_config *config, char *const *environment)
{
    return config->master_addr && *config->master_addr
               ? config->master_addr
               : environment_get(environment, "MASTER_ADDR");
}

static plait_status read_meeting_place(const plait_config *config, const settings *options,
                                       char *const *environment, launch *out, fault *why)
{
    const launcher *slurm = find_slurm(environment);
    const char *given = given_master(config, environment);
    bool under_srun =
        describes(environment, slurm, out) && (!given || find_launcher(environment) == slurm);

    if (read_master(given, under_srun, environment, out, why))
        return why->status;
    return read_port(config, options, environment,
                     under_srun ? slurm_port(environment) : DEFAULT_MASTER_PORT, out, why);
}

/* With a store, MASTER_ADDR keeps the porch on loopback, but not the ranks. */
static plait_status read_porch_beside_store(const plait_config *config, const settings *options,
                                            char *const *environment, launch *out, fault *why)
{
    const char *given = given_master(config, environment);
    bool loopback_only = out->loopback_only;

    if ((given || loopback_only) && read_master(given, false, environment, out, why))
        return why->status;
    out->loopback_only = loopback_only;
    return read_port(config, options, environment, 0, out, why);
}

static plait_status read_start(const plait_config *config, const settings *options,
                               char *const *environment, launch *out, fault *why)
{
    if (read_place(config, environment, out, why))
        return why->status;

    /* An elastic job of one says by its MASTER_ADDR that ranks on other hosts may join it. */
    bool stays_alone = out->size == 1 && !(options->elastic && given_master(config, environment));

    out->loopback_only =
        stays_alone || strcmp(options->ifaces, "lo") == 0 || launcher_says_local(environment, out);
    if (config->store_set)
        return options->elastic ? read_porch_beside_store(config, options, environment, out, why)
                                : PLAIT_OK;
    return out->size > 1 || options->elastic
               ? read_meeting_place(config, options, environment, out, why)
               : PLAIT_OK;
}

plait_status launch_read(const plait_config *config, const settings *options,
                         char *const *environment, launch *out, fault *why)
{
    launch read = {.rank = -1};

    if (!config->store_set != !config->store_get)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the config has only one of store_set and store_get; give both");
    if (*options->join && !options->elastic)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "PLAIT_JOIN is set, but only an elastic job can be joined; set "
                         "PLAIT_ELASTIC=1 on all ranks");
    if (*options->join ? read_port(config, options, environment, DEFAULT_MASTER_PORT, &read, why)
                       : read_start(config, options, environment, &read, why))
        return why->status;
    *out = read;
    return PLAIT_OK;
}
