/* The figures that a program may ask for by name. */
#include "api/wildfire.h"

/* A uint64_t in a struct. */
typedef struct statistic {
    const char *name;
    size_t offset;
} statistic;

#define FIELD(type, name)                                                                          \
    {                                                                                              \
#name, offsetof(type, name)                                                                \
    }

static plait_status look_up(const char *caller, const statistic *table, size_t count,
                            const void *figures, const char *name, uint64_t *value)
{
    for (const statistic *it = table; it < table + count; it++) {
        if (strcmp(it->name, name) == 0) {
            *value = load_u64((const char *)figures + it->offset);
            return PLAIT_OK;
        }
    }

    plait_status status = refuse("%s: \"%.64s\" is not one of", caller, name);
    for (size_t i = 0; i < count; i++)
        fault_append(&last_error, "%s %s", i ? "," : "", table[i].name);
    return status;
}

plait_status plait_statistic(const plait_comm *comm, const char *name, uint64_t *value)
{
    static const statistic table[] = {
        FIELD(network_figures, reorder_high_water_bytes),
        FIELD(network_figures, extra_paths_open),
        FIELD(network_figures, extra_paths_opened),
        FIELD(network_figures, extra_paths_replaced),
        FIELD(network_figures, links_down),
        FIELD(network_figures, links_slow),
        FIELD(network_figures, path_failovers),
    };

    if (!comm || !name || !value)
        return refuse("statistic: %s is NULL", !comm ? "comm" : name ? "value" : "name");
    if (session_is_inherited(comm->owner))
        return refuse_child("statistic");
    comm_lock(comm);

    network_figures figures = network_count(comm->owner->net);
    comm_unlock(comm);
    return look_up("statistic", table, COUNT_OF(table), &figures, name, value);
}

plait_status plait_wildfire_statistic(const plait_wildfire *fire, const char *name, uint64_t *value)
{
    static const statistic table[] = {
        FIELD(wildfire_figures, steps),          FIELD(wildfire_figures, rounds),
        FIELD(wildfire_figures, rounds_alone),   FIELD(wildfire_figures, rounds_spoilt),
        FIELD(wildfire_figures, waited_ns),      FIELD(wildfire_figures, longest_match_ns),
        FIELD(wildfire_figures, sent_bytes),     FIELD(wildfire_figures, staleness),
        FIELD(wildfire_figures, most_staleness),
    };

    if (!fire || !name || !value)
        return refuse("wildfire_statistic: %s is NULL", !fire ? "fire" : name ? "value" : "name");
    return look_up("wildfire_statistic", table, COUNT_OF(table), &fire->figures, name, value);
}
