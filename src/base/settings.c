#include "base/settings.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/spelling.h"
#include "base/units.h"

static const char prefix[] = "PLAIT_";
static const char blanks[] = " \t\r\n";

/* Copies the text up to the separator, and moves past it; to NULL if there is none. */
static plait_status take_item(const char **text, char separator, char *out, size_t size, fault *why)
{
    const char *start = *text, *end = strchrnul(start, separator);

    *text = *end ? end + 1 : NULL;
    return copy_trimmed(start, (size_t)(end - start), out, size, why);
}

static plait_status parse_ifaces(const char *text, settings *out, fault *why)
{
    const char *rest = text + strspn(text, blanks);
    size_t used = 0;

    if (*rest == '^')
        out->ifaces[used++] = *rest++;
    while (rest) {
        char name[16]; /* the kernel's limit */
        plait_status status = take_item(&rest, ',', name, sizeof name, why);

        if (status)
            return status;
        if (!*name || strpbrk(name, "^/ \t"))
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "\"%.64s\" is not a list of NICs; write one such as eth0,eth1, or "
                             "^mgmt for all but some",
                             text);
        used += (size_t)snprintf(out->ifaces + used, sizeof out->ifaces - used, "%s%s", name,
                                 rest ? "," : "");
        if (used >= sizeof out->ifaces)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "the list has more than %zu characters",
                             sizeof out->ifaces - 1);
    }
    return PLAIT_OK;
}

static plait_status parse_transports(const char *text, settings *out, fault *why)
{
    static const char *const names[] = {"shm", "tcp"};
    static const unsigned flags[] = {TRANSPORT_SHM, TRANSPORT_TCP};

    while (text) {
        char name[64];
        size_t index = 0;

        if (take_item(&text, ',', name, sizeof name, why) ||
            parse_choice(name, names, COUNT_OF(names), &index, why))
            return why->status;
        out->transports |= flags[index];
    }
    return PLAIT_OK;
}

static plait_status parse_fabric(const char *text, settings *out, fault *why)
{
    return copy_trimmed(text, strlen(text), out->fabric, sizeof out->fabric, why);
}

static plait_status parse_algorithm(const char *text, settings *out, fault *why)
{
    return copy_trimmed(text, strlen(text), out->algorithm, sizeof out->algorithm, why);
}

static plait_status parse_time_limit(const char *text, int64_t *limit_ns, fault *why)
{
    plait_status status = parse_duration(text, limit_ns, why);

    if (!status && *limit_ns < MILLISECOND_NS)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is less than 1ms; write off for no limit", text);
    return status;
}

static plait_status parse_timeout(const char *text, settings *out, fault *why)
{
    return parse_time_limit(text, &out->timeout_ns, why);
}

static plait_status parse_peer_timeout(const char *text, settings *out, fault *why)
{
    return parse_time_limit(text, &out->peer_timeout_ns, why);
}

/* Its message must not show the text. */
static plait_status copy_key(const char *text, char *out, size_t size, fault *why)
{
    size_t length = strlen(text);

    if (length >= size)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "the key has more than %zu characters",
                         size - 1);
    memcpy(out, text, length + 1);
    return PLAIT_OK;
}

static plait_status parse_key(const char *text, settings *out, fault *why)
{
    return copy_key(text, out->key, sizeof out->key, why);
}

static plait_status parse_pool_key(const char *text, settings *out, fault *why)
{
    return copy_key(text, out->pool_key, sizeof out->pool_key, why);
}

static plait_status parse_pool(const char *text, settings *out, fault *why)
{
    return copy_trimmed(text, strlen(text), out->pool, sizeof out->pool, why);
}

static plait_status parse_ports(const char *text, settings *out, fault *why)
{
    const char *rest = text;
    char start[16];
    int64_t first = 0, last = 0;

    if (take_item(&rest, '-', start, sizeof start, why) ||
        parse_integer(start, 1, UINT16_MAX, &first, why) ||
        parse_integer(rest ? rest : start, first, UINT16_MAX, &last, why))
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "\"%.64s\" is not a rising range of ports from 1 to 65535; write one such "
                         "as 40000-40010",
                         text);
    out->first_port = (uint16_t)first;
    out->last_port = (uint16_t)last;
    return PLAIT_OK;
}

static plait_status parse_switch(const char *text, bool *out, fault *why)
{
    static const char *const pairs[] = {"0", "1", "off", "on", "no", "yes", "false", "true"};
    size_t index = 0;
    plait_status status = parse_choice(text, pairs, COUNT_OF(pairs), &index, why);

    *out = index % 2;
    return status;
}

static plait_status parse_reproducible(const char *text, settings *out, fault *why)
{
    return parse_switch(text, &out->reproducible, why);
}

static plait_status parse_elastic(const char *text, settings *out, fault *why)
{
    return parse_switch(text, &out->elastic, why);
}

static plait_status parse_join(const char *text, settings *out, fault *why)
{
    return copy_trimmed(text, strlen(text), out->join, sizeof out->join, why);
}

static plait_status parse_paths(const char *text, settings *out, fault *why)
{
    int64_t count = 0;
    plait_status status = parse_integer(text, 1, PATHS_MAX, &count, why);

    out->paths = (int)count;
    return status;
}

static plait_status parse_reorder_window(const char *text, settings *out, fault *why)
{
    plait_status status = parse_size(text, &out->reorder_bytes, why);

    if (!status && out->reorder_bytes > REORDER_BYTES_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is more than 1G", text);
    return status;
}

static plait_status parse_statistics(const char *text, settings *out, fault *why)
{
    static const char *const words[] = {"0",   "1",     "off",  "on",   "no",
                                        "yes", "false", "true", "quiet"};
    size_t index = 0;
    plait_status status = parse_choice(text, words, COUNT_OF(words), &index, why);

    out->statistics = index == COUNT_OF(words) - 1 ? STATISTICS_QUIET
                      : index % 2                  ? STATISTICS_PRINTED
                                                   : STATISTICS_OFF;
    return status;
}

static plait_status parse_trace(const char *text, settings *out, fault *why)
{
    return copy_trimmed(text, strlen(text), out->trace, sizeof out->trace, why);
}

static plait_status parse_trace_limit(const char *text, settings *out, fault *why)
{
    plait_status status = parse_size(text, &out->trace_limit_bytes, why);

    if (!status && out->trace_limit_bytes < 64 * KIB)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "\"%.64s\" is less than 64K", text);
    return status;
}

static plait_status parse_log(const char *text, settings *out, fault *why)
{
    const char *names[LOG_DEBUG + 1];
    size_t index = 0;

    for (size_t level = 0; level < COUNT_OF(names); level++)
        names[level] = log_level_name((log_level)level);

    plait_status status = parse_choice(text, names, COUNT_OF(names), &index, why);

    if (!status)
        out->log = (log_level)index;
    return status;
}

static const settings_row table[] = {
    {"PLAIT_LOG", parse_log, "off", "how much to write to standard error"},
    {"PLAIT_IFACES", parse_ifaces, NULL, "the NICs that carry data"},
    {"PLAIT_TRANSPORTS", parse_transports, "shm,tcp", "the ways in which ranks may talk"},
    {"PLAIT_FABRIC", parse_fabric, NULL, "a file that says how the hosts are wired"},
    {"PLAIT_ALGORITHM", parse_algorithm, NULL, "overrides the cost model's choice"},
    {"PLAIT_TIMEOUT", parse_timeout, "10m", "the time limit of the start and of each call"},
    {"PLAIT_PEER_TIMEOUT", parse_peer_timeout, "30s", "how long a peer may stay silent"},
    {"PLAIT_KEY", parse_key, NULL, "the job's secret, which every connection proves"},
    {"PLAIT_PORTS", parse_ports, NULL, "the TCP ports on which ranks listen"},
    {"PLAIT_REPRODUCIBLE", parse_reproducible, "0", "sums in one fixed order over ranks"},
    {"PLAIT_ELASTIC", parse_elastic, "0", "a collective ends alike on all ranks that survive it"},
    {"PLAIT_JOIN", parse_join, NULL, "hosts of a running job that this rank is to join"},
    {"PLAIT_PATHS", parse_paths, "8", "the connections over which a NIC's traffic is sprayed"},
    {"PLAIT_REORDER_WINDOW", parse_reorder_window, "64M",
     "how much bulk data may come out of order"},
    {"PLAIT_POOL", parse_pool, NULL, "the controller of a pool of aggregators"},
    {"PLAIT_POOL_KEY", parse_pool_key, NULL, "the tenant's secret for that pool"},
    {"PLAIT_STATISTICS", parse_statistics, "0", "keeps statistics, and prints them at the end"},
    {"PLAIT_TRACE", parse_trace, NULL, "a folder for a trace of each rank"},
    {"PLAIT_TRACE_LIMIT", parse_trace_limit, "256M", "the greatest size of a rank's trace"},
};

const settings_row *settings_table(size_t *count)
{
    *count = COUNT_OF(table);
    return table;
}

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);

    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    return NULL;
}

/* Shows no value, since a misspelt PLAIT_KEY holds the secret. */
plait_status settings_check_name(const char *entry, fault *why)
{
    const size_t skip = sizeof prefix - 1;
    const char *tails[COUNT_OF(table)];
    char name[64];

    if (strncmp(entry, prefix, skip) != 0)
        return PLAIT_OK;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcmp(name, table[i].name) == 0)
            return PLAIT_OK;
        tails[i] = table[i].name + skip;
    }

    const char *nearest = spelling_nearest(name + skip, tails, COUNT_OF(tails));

    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (tails[i] == nearest)
            return fault_set(why, PLAIT_ERROR_ARGUMENT,
                             "%s is not a setting; did you mean %s (%s)?", name, table[i].name,
                             table[i].meaning);
    return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s is not a setting, and is ignored", name);
}

plait_status settings_read(char *const *environment, settings *out, fault *why)
{
    settings read = {0};

    for (const settings_row *row = table; row < table + COUNT_OF(table); row++) {
        const char *text = environment_get(environment, row->name);

        if (!text)
            text = row->fallback;
        if (text && row->parse(text, &read, why))
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "%s: %s", row->name, why->text);
    }
    for (char *const *entry = environment; entry && *entry; entry++) {
        fault unknown;

        if (settings_check_name(*entry, &unknown))
            log_write(&(logger){read.log, -1}, LOG_WARN, "%s", unknown.text);
    }
    read.is_log_set = environment_get(environment, "PLAIT_LOG");
    *out = read;
    return PLAIT_OK;
}
