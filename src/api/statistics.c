/* The figures that a program may ask for by name. */
#include "api/session.h"

static const struct statistic {
    const char *name;
    size_t offset;
} statistics[] = {
    {"reorder_high_water_bytes", offsetof(network_figures, reorder_high_water_bytes)},
    {"extra_paths_open", offsetof(network_figures, extra_paths_open)},
    {"extra_paths_opened", offsetof(network_figures, extra_paths_opened)},
    {"extra_paths_replaced", offsetof(network_figures, extra_paths_replaced)},
    {"links_down", offsetof(network_figures, links_down)},
    {"links_slow", offsetof(network_figures, links_slow)},
    {"path_failovers", offsetof(network_figures, path_failovers)},
};

static plait_status refuse_name(const char *name)
{
    plait_status status = refuse("statistic: \"%.64s\" is not one of", name);

    for (size_t i = 0; i < COUNT_OF(statistics); i++)
        fault_append(&last_error, "%s %s", i ? "," : "", statistics[i].name);
    return status;
}

plait_status plait_statistic(const plait_comm *comm, const char *name, uint64_t *value)
{
    if (!comm || !name || !value)
        return refuse("statistic: %s is NULL", !comm ? "comm" : name ? "value" : "name");
    if (session_is_inherited(comm->owner))
        return refuse_child("statistic");
    comm_lock(comm);

    network_figures figures = network_count(comm->owner->net);
    comm_unlock(comm);
    for (const struct statistic *it = statistics; it < statistics + COUNT_OF(statistics); it++) {
        if (strcmp(it->name, name) == 0) {
            *value = load_u64((const char *)&figures + it->offset);
            return PLAIT_OK;
        }
    }
    return refuse_name(name);
}
