/* Putting a session together, and taking it apart. */
#include "api/session.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/config.h"
#include "io/growth.h"
#include "pool/client.h"

/* After a failure a relay stays only for the news to pass through it, so that the others' errors
 * name the cause and not the relay. */
#define FAILED_LINGER_NS SECOND_NS

enum {
    DEFAULT_WAIT_HOOK_PERIOD_MS = 100
};

CONFIG_ENDS_WITH(plait_config, wait_hook_period_ms);
static const config_form form = {sizeof(plait_config), 96, "PLAIT_CONFIG_INIT"};

unsigned fork_count;

static void count_fork(void)
{
    fork_count++;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

/* More than can be counted is for ever. */
static int64_t ns_from_ms(int64_t ms)
{
    return ms > FOREVER_NS / MILLISECOND_NS ? FOREVER_NS : ms * MILLISECOND_NS;
}

plait_status timeout_from_ms(int64_t timeout_ms, int64_t *timeout_ns, fault *why)
{
    if (timeout_ms <= 0 && timeout_ms != PLAIT_NO_TIMEOUT)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "a time limit is 1 ms or more, or PLAIT_NO_TIMEOUT");
    *timeout_ns = timeout_ms < 0 ? FOREVER_NS : ns_from_ms(timeout_ms);
    return PLAIT_OK;
}

static plait_status read_options(const plait_config *config, session *self, fault *why)
{
    settings *options = &self->options;
    plait_status status = settings_read(environ, options, why);

    if (status != PLAIT_OK)
        return status;
    if (config->key) {
        size_t length = strlen(config->key);

        if (length >= sizeof options->key)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "the key is longer than %zu bytes",
                             sizeof options->key - 1);
        memcpy(options->key, config->key, length + 1);
    }
    if (config->timeout_ms &&
        (status = timeout_from_ms(config->timeout_ms, &options->timeout_ns, why)) != PLAIT_OK)
        return status;
    if ((status = algorithm_parse(options->algorithm, &self->shared.wanted, why)) != PLAIT_OK)
        fault_write(why, status, "PLAIT_ALGORITHM: %s", why->text);
    return status;
}

static plait_status read_wait_hook(const plait_config *config, session *self, fault *why)
{
    int64_t period_ms = config->wait_hook_period_ms;

    if (period_ms < 0)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "the config's wait_hook_period_ms is %" PRId64 "; give 1 or more",
                         period_ms);
    self->wait_hook = config->wait_hook;
    self->wait_hook_argument = config->wait_hook_argument;
    self->wait_hook_period_ns =
        config->wait_hook ? ns_from_ms(period_ms ? period_ms : DEFAULT_WAIT_HOOK_PERIOD_MS)
                          : FOREVER_NS;
    return PLAIT_OK;
}

void session_note_ranks(session *self)
{
    context *shared = &self->shared;

    for (int rank = shared->size; rank < job_size(self->members); rank++) {
        self->hosts[rank] = job_host(self->members, rank);
        self->sites[rank] = job_site(self->members, rank);
        self->crowded[rank] = job_is_crowded(self->members, rank);
    }
    shared->size = job_size(self->members);
}

static plait_status describe_job(session *self, fault *why)
{
    context *shared = &self->shared;
    size_t capacity = (size_t)job_capacity(self->members);

    shared->hosts = self->hosts = malloc(capacity * sizeof *self->hosts);
    shared->crowded = self->crowded = malloc(capacity * sizeof *self->crowded);
    self->sites = malloc(capacity * sizeof *self->sites);
    if (!self->hosts || !self->crowded || !self->sites)
        return fault_no_memory(why);
    session_note_ranks(self);
    shared->rank = job_rank(self->members);
    shared->reproducible = self->options.reproducible;
    shared->grain = tuning_default();
    self->joined_late = shared->rank >= job_first_size(self->members);
    self->log = (logger){self->options.log, shared->rank};
    shared->graph = job_fabric(self->members);
    if (!shared->graph)
        return PLAIT_OK;
    shared->sites = self->sites;
    return routes_create(shared->graph, &shared->ways, why);
}

static plait_status start_recorder(session *self, fault *why)
{
    if (!self->options.statistics && !*self->options.trace)
        return PLAIT_OK;
    self->shared.predicts = true;
    return recorder_create(&(recorder_setup){self->members, &self->options, self->net, self->board,
                                             self->pooling, plait_version()},
                           &self->recording, why);
}

static plait_status start_engine(session *self, fault *why)
{
    context *shared = &self->shared;
    /* Both ends of a pair must have one allowance, whenever they have joined. */
    engine_limits limits =
        tuning_limits(job_first_size(self->members), self->options.peer_timeout_ns);

    limits.reorder_bytes = self->options.reorder_bytes;

    plait_status status = network_create(self->members, &self->options, limits, &self->net, why);

    if (status != PLAIT_OK)
        return status;
    shared->core = network_engine(self->net);
    shared->wellbeing = network_health(self->net);
    shared->elastic = self->options.elastic;
    if (council_create(shared->core, &shared->assembly, why) || session_join_pool(self, why) ||
        start_recorder(self, why))
        return why->status;
    log_write(&self->log, LOG_INFO, "plait %s: %d ranks, %s kernels%s", plait_version(),
              shared->size, reduce_kernel_name(),
              shared->crowded[shared->rank] ? ", more ranks than cores" : "");
    return progress_start(self->net, shared->crowded[shared->rank], &self->driver, why);
}

plait_status session_start(const plait_config *config, session **out, fault *why)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    session *self = calloc(1, sizeof *self);
    plait_config whole = PLAIT_CONFIG_INIT;
    plait_status status = self ? config_read(config, form, &whole, why) : fault_no_memory(why);

    pthread_once(&watching, watch_for_forks);
    if (status == PLAIT_OK) {
        list_init(&self->comms);
        self->forks = fork_count;
        status = read_options(&whole, self, why);
    }
    if (status == PLAIT_OK)
        status = read_wait_hook(&whole, self, why);
    if (status == PLAIT_OK)
        status = job_join(&whole, &self->options, &self->members, why);
    if (status == PLAIT_OK)
        status = describe_job(self, why);
    if (status == PLAIT_OK)
        status = start_engine(self, why);
    if (status == PLAIT_OK)
        *out = self;
    else if (self)
        session_free(self);
    return status;
}

/* The ranks that are gone are given up at once, so that nothing waits for them. */
static plait_status open_given_group(session *self, group *out, fault *why)
{
    context *shared = &self->shared;
    int *members = malloc((size_t)shared->size * sizeof *members), count = 0;

    if (!members)
        return fault_no_memory(why);
    for (int rank = 0; rank < shared->size; rank++) {
        if (job_is_gone(self->members, rank))
            engine_exclude(shared->core, rank, true);
        else
            members[count++] = rank;
    }

    plait_status status = group_open_given(shared, job_given_group(self->members), members, count,
                                           self->options.timeout_ns, out, why);

    free(members);
    return status;
}

plait_status session_open_group(session *self, group *out, fault *why)
{
    return self->joined_late ? open_given_group(self, out, why)
                             : group_open_job(&self->shared, self->options.timeout_ns, out, why);
}

static bool is_settled(const void *core)
{
    return engine_unsettled_rank(core) < 0;
}

/* The disk may be slow, so the connections are closed first. */
static void close_network(session *self)
{
    figure_list totals = {0};

    if (self->recording) {
        recorder_stop(self->recording);
        session_list_figures(self, &totals);
    }
    network_close(self->net);
    if (self->recording)
        recorder_finish(self->recording, &totals);
    figures_clear(&totals);
}

plait_status session_leave(session *self, int64_t timeout_ns, bool failed, fault *why)
{
    engine *core = self->shared.core;
    int64_t wait_ns = MIN(timeout_ns, self->options.peer_timeout_ns);
    plait_status status = PLAIT_OK;

    job_close_porch(self->members, failed);
    if (self->recording)
        recorder_leave(self->recording);
    network_leave(self->net);
    if (!progress_until(self->driver, is_settled, core, wait_ns)) {
        int late = engine_unsettled_rank(core);

        status = fault_set(why, PLAIT_ERROR_TIMEOUT,
                           "finalize: rank %d (%s) has not taken this rank's last frames within %s",
                           WHO(core, late), duration_text(wait_ns));
    }
    progress_stop(self->driver);
    close_network(self);
    progress_unlock(self->driver);
    network_linger(self->net, failed ? MIN(timeout_ns, FAILED_LINGER_NS) : timeout_ns);
    progress_lock(self->driver);
    return status;
}

void session_free(session *self)
{
    progress_free(self->driver);
    council_free(self->shared.assembly);
    network_free(self->net);
    client_free(self->pooling);
    switchboard_free(self->board);
    recorder_free(self->recording);
    bins_clear(&self->shared.memory);
    routes_free(self->shared.ways);
    free(self->sites);
    free(self->crowded);
    free(self->hosts);
    if (self->members)
        job_free(self->members);
    explicit_bzero(&self->options, sizeof self->options);
    free(self);
}
