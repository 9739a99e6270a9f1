#include "cli/lab/daemons.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/pool/memory.h"
#include "fabric/file.h"

#define DEFAULT_MEMORY "4M"

_Static_assert(1 + LAB_AGGREGATORS_MAX <= LAUNCH_DAEMONS_MAX, "each daemon is a member");

static void place(lab_daemon *self, const layout *plan, int nic, int port)
{
    const lab_address *address = &plan->addresses[nic];

    self->host = plan->graph->nics[nic].host;
    snprintf(self->address, sizeof self->address,
             address->family == AF_INET6 ? "[%.45s]:%hu" : "%.45s:%hu", lab_address_text(address),
             (uint16_t)port);
}

/* Reads "[NAME=]SIZE". A size by name wins over one for all, in either order. */
static plait_status set_memory(daemons *self, const fabric *data, const char *text,
                               const char **for_all, fault *why)
{
    const char *equals = strchr(text, '='), *size = equals ? equals + 1 : text;

    if (parse_slot_memory(size, &(size_t){0}, why))
        return why->status;
    if (!equals) {
        *for_all = size;
        return PLAIT_OK;
    }

    int length = (int)(equals - text);
    for (int i = 0; i < data->aggregator_count; i++) {
        const char *name = data->aggregators[i].name;
        if (strncmp(name, text, (size_t)length) == 0 && !name[length]) {
            self->list[1 + i].memory = size;
            return PLAIT_OK;
        }
    }
    return fault_set(why, PLAIT_ERROR_ARGUMENT, "there is no aggregator \"%.*s\"", MIN(length, 64),
                     text);
}

static void plan_controller(daemons *self, const layout *plan, const lab_options *options)
{
    lab_daemon *own = &self->list[0];
    const char *words[DAEMON_WORDS_MAX] = {
        self->program,
        "pool",
        "--fabric",
        self->fabric_path,
        "--listen",
        own->address,
        "--sharing",
        options->sharing ? options->sharing : "pool",
        options->jobs.count ? "--tenants" : NULL,
        self->tenants_path,
    };

    place(own, plan, layout_management_nic(plan, plan->controller), POOL_PORT);
    memcpy(own->words, words, sizeof words);
}

static void plan_aggregator(daemons *self, const layout *plan, int which, const char *memory)
{
    lab_daemon *own = &self->list[1 + which];
    const char *words[DAEMON_WORDS_MAX] = {
        self->program, "aggregator",
        "--name",      plan->data->aggregators[which].name,
        "--pool",      self->list[0].address,
        "--listen",    own->address,
        "--memory",    own->memory ? own->memory : memory,
    };

    place(own, plan, layout_nic(plan, plan->posts[which].nic), plan->posts[which].port);
    memcpy(own->words, words, sizeof words);
}

plait_status daemons_plan(daemons *self, const layout *plan, const lab_options *options,
                          role *roles, fault *why)
{
    const fabric *data = plan->data;
    const char *memory = DEFAULT_MEMORY;

    if (!data->aggregator_count && (options->sharing || options->memories.count))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s needs a fabric with aggregators; add some with --aggregators",
                         options->sharing ? "--sharing" : "--aggregator-memory");
    for (int i = 0; i < options->memories.count; i++)
        if (set_memory(self, data, options->memories.texts[i], &memory, why))
            return fault_set(why, why->status, "--aggregator-memory %.200s: %s",
                             options->memories.texts[i], why->text);
    if (!layout_has_pool(plan))
        return PLAIT_OK;

    plan_controller(self, plan, options);
    for (int i = 0; i < data->aggregator_count; i++) {
        if (strcmp(data->aggregators[i].name, CONTROLLER_NAME) == 0)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "the lab needs the name " CONTROLLER_NAME
                             " for itself; rename that aggregator");
        plan_aggregator(self, plan, i, memory);
    }
    self->count = 1 + data->aggregator_count;
    for (int i = 0; i < self->count; i++) {
        snprintf(roles[i].name, sizeof roles[i].name, "%s",
                 i ? data->aggregators[i - 1].name : CONTROLLER_NAME);
        roles[i].command = (char *const *)self->list[i].words;
    }
    return PLAIT_OK;
}

/* For its owner alone, as it may hold keys. */
static FILE *create(const lab *in, const char *name, char *path, size_t size)
{
    snprintf(path, size, "%s/%s", in->spaces.folder, name);

    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file && fd >= 0)
        close(fd);
    return file;
}

static plait_status finish(FILE *file, fault *why)
{
    if (!cli_close(file))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot write a file in memory: %s",
                         errno_text(errno));
    return PLAIT_OK;
}

/* As the user would write it: with no boxes, and with the addresses that the lab has made up. */
static plait_status write_fabric(daemons *self, const lab *in, fault *why)
{
    const layout *plan = &in->plan;
    bool boxes[LAYOUT_HOSTS_MAX] = {0};
    fabric *copy = NULL;

    for (int host = plan->host_count; host < plan->data->host_count; host++)
        boxes[host] = true;
    if (fabric_without(plan->data, NULL, boxes, NULL, &copy, why))
        return why->status;
    for (int nic = 0; nic < copy->nic_count; nic++)
        lab_address_text_in(&plan->addresses[layout_nic(plan, nic)], copy->nics[nic].address,
                            FABRIC_ADDRESS_MAX);
    for (int i = 0; i < copy->aggregator_count; i++)
        memcpy(copy->aggregators[i].address, self->list[1 + i].address, FABRIC_ADDRESS_MAX);

    FILE *file = create(in, "fabric.yaml", self->fabric_path, sizeof self->fabric_path);
    if (file)
        fabric_write(copy, file);
    fabric_free(copy);
    return finish(file, why);
}

static plait_status write_tenants(daemons *self, const lab *in, const seating *jobs, fault *why)
{
    FILE *file = create(in, "tenants.yaml", self->tenants_path, sizeof self->tenants_path);

    if (file)
        fputs("version: 1\ntenants:\n", file);
    for (const lab_job *job = jobs->jobs; file && job < jobs->jobs + jobs->job_count; job++)
        fprintf(file, "  \"%s\": {key: \"%s\", weight: %d}\n", job->name, job->pool_key,
                job->weight);
    return finish(file, why);
}

plait_status daemons_prepare(daemons *self, const lab *in, const seating *jobs, fault *why)
{
    const char *key = getenv("PLAIT_POOL_KEY");
    char made[KEY_TEXT_MAX];

    if (!self->count)
        return PLAIT_OK;
    if (!realpath("/proc/self/exe", self->program))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot find this program, for the daemons: %s",
                         errno_text(errno));
    if (write_fabric(self, in, why) || environment_make_key(made, why) ||
        (seating_has_names(jobs) && write_tenants(self, in, jobs, why)))
        return why->status;
    if (setenv("PLAIT_POOL", self->list[0].address, 1) ||
        setenv("PLAIT_POOL_KEY", made, !key || !*key))
        return fault_no_memory(why);
    return PLAIT_OK;
}

plait_status daemons_enter(const daemons *self, const lab *in, int which, fault *why)
{
    if (setenv("PLAIT_LOG", "warn", 0))
        return fault_no_memory(why);
    return spaces_enter_host(in->spaces.folder, in->plan.graph->hosts[self->list[which].host].name,
                             why);
}
