#include "cli/daemon/service.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/settings.h"
#include "cli/daemon/scrapes.h"
#include "io/clock.h"
#include "io/join/door.h"
#include "io/join/sockets.h"
#include "io/switchboard.h"
#include "pool/keys.h"

enum {
    CONNECTIONS_MAX = 1 << 20, /* the kernel's usual limit on a process's descriptors */
    /* Callers at the door and at the metrics, and the daemon's own: standard files, listeners,
     * epoll sets, and what it may have inherited. */
    DESCRIPTORS_BESIDE = DOOR_CALLERS_MAX + SCRAPES_MAX + 32,
};

struct service {
    service_facts facts;
    const service_rules *rules;
    switchboard *board;
    int listener; /* until the switchboard has it */
    int signals, poller;
    scrapes metrics;
    char address[ENDPOINT_TEXT_MAX], metrics_address[ENDPOINT_TEXT_MAX];
};

/* ---- Beginning ---- */

plait_status service_take_option(service_setup *self, int option, const char *text,
                                 int least_connections, fault *why)
{
    if (option == OPTION_CONNECTIONS)
        return cli_parse_int(text, least_connections, CONNECTIONS_MAX, &self->connections, why);
    *(option == OPTION_LISTEN ? &self->listen : &self->metrics) = text;
    return PLAIT_OK;
}

static plait_status read_environment(service_facts *out, fault *why)
{
    settings options;

    if (settings_read(environ, &options, why))
        return why->status;
    out->log = (logger){options.is_log_set ? options.log : LOG_INFO, -1};
    out->has_key = *options.pool_key;
    out->key = key_from_text(options.pool_key);
    return PLAIT_OK;
}

static plait_status reserve_descriptors(service_facts *facts, int connections, fault *why)
{
    int wanted = connections + DESCRIPTORS_BESIDE;
    int allowed = (int)cli_allow_descriptors((rlim_t)wanted);

    if (allowed <= DESCRIPTORS_BESIDE)
        return fault_set(why, PLAIT_ERROR_SYSTEM,
                         "it needs %d file descriptors, but the limit is %d; raise it with "
                         "ulimit -n",
                         wanted, allowed);
    facts->connections = allowed - DESCRIPTORS_BESIDE;
    if (facts->connections < connections)
        log_write(&facts->log, LOG_WARN,
                  "the limit of %d file descriptors allows only %d connections of %d; raise it "
                  "with ulimit -n",
                  allowed, facts->connections, connections);
    return PLAIT_OK;
}

/* A log that nobody reads any more must not end the daemon. */
static plait_status catch_signals(service *self, fault *why)
{
    sigset_t ending;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    self->signals = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->signals < 0 ? fault_set(why, PLAIT_ERROR_SYSTEM, "cannot wait for signals: %s",
                                         errno_text(errno))
                             : PLAIT_OK;
}

static plait_status listen_at(const char *option, const char *text, int *fd, char *bound,
                              fault *why)
{
    endpoint at;
    address host;
    plait_status status = endpoint_resolve(text, &at, why);

    if (status)
        return fault_set(why, status, "%s: %s", option, why->text);
    *fd = socket_listen(&at);
    if (*fd < 0)
        return fault_set(why, PLAIT_ERROR_SYSTEM, "%s: cannot listen on %s: %s", option,
                         endpoint_text(&at), errno_text(-*fd));
    address_from_socket(&at.any, &host);
    at = endpoint_at(&host, socket_port(*fd));
    endpoint_text_in(&at, bound);
    return PLAIT_OK;
}

static void write_metrics(void *context, FILE *out)
{
    const service *self = context;

    self->rules->write_metrics(self->rules->context, out);
    fprintf(out,
            "# HELP plait_strangers_total Callers that were dropped without having proved a key.\n"
            "# TYPE plait_strangers_total counter\n"
            "plait_strangers_total %" PRIu64 "\n",
            switchboard_strangers(self->board));
}

static plait_status begin(service *self, const service_setup *wanted, fault *why)
{
    int fd = -1;
    plait_status status = poller_create(&self->poller, why);

    scrapes_open(&self->metrics, self->poller, write_metrics, self);
    if (status || read_environment(&self->facts, why) ||
        reserve_descriptors(&self->facts, wanted->connections, why) ||
        switchboard_create(self->facts.log, &self->board, why) ||
        listen_at("--listen", wanted->listen, &self->listener, self->address, why))
        return why->status;
    if (wanted->metrics &&
        (listen_at("--metrics", wanted->metrics, &fd, self->metrics_address, why) ||
         scrapes_listen(&self->metrics, fd, why)))
        return why->status;
    if (wanted->lends_payloads)
        switchboard_lend(self->board);
    self->facts.driver = switchboard_driver(self->board);
    self->facts.address = self->address;
    return catch_signals(self, why);
}

plait_status service_create(const service_setup *wanted, service **out, fault *why)
{
    service *self = calloc(1, sizeof *self);

    if (!self)
        return fault_no_memory(why);
    self->listener = self->signals = self->poller = -1;

    plait_status status = begin(self, wanted, why);

    if (status)
        service_free(self);
    else
        *out = self;
    return status;
}

void service_free(service *self)
{
    if (!self)
        return;
    scrapes_close(&self->metrics);
    switchboard_free(self->board);
    descriptor_close(&self->listener);
    descriptor_close(&self->signals);
    descriptor_close(&self->poller);
    free(self);
}

const service_facts *service_describe(const service *self)
{
    return &self->facts;
}

/* ---- Serving ---- */

/* Returns when it next has something to do. A flush may break cords, which the core must see. */
static int64_t see_to_time(service *self)
{
    int64_t core_ns = self->rules->tick(self->rules->context), now_ns = clock_now_ns();
    int64_t board_ns = switchboard_advance(self->board, now_ns);
    int64_t metrics_ns = scrapes_advance(&self->metrics, now_ns);

    return switchboard_flush(self->board) ? now_ns : MIN(core_ns, MIN(board_ns, metrics_ns));
}

plait_status service_run(service *self, const service_rules *rules, fault *why)
{
    struct pollfd board = {switchboard_fd(self->board), POLLIN, 0};
    struct pollfd ready[] = {board, {self->poller, POLLIN, 0}, {self->signals, POLLIN, 0}};
    int listener = self->listener;

    self->rules = rules;
    self->listener = -1;
    if (switchboard_listen(self->board, listener, rules->desk, why))
        return why->status;
    printf("listening on %s\n", self->address);
    if (*self->metrics_address)
        printf("metrics on %s\n", self->metrics_address);
    fflush(stdout);
    while (!ready[2].revents) {
        int64_t next_ns = see_to_time(self);
        const fault *ending = rules->ending ? rules->ending(rules->context) : NULL;

        if (ending)
            return fault_set(why, ending->status, "%s", ending->text);
        if (poll(ready, COUNT_OF(ready), clock_wait_ms(clock_now_ns(), next_ns)) <= 0 ||
            ready[2].revents)
            continue;
        if (ready[0].revents)
            switchboard_serve(self->board);
        if (ready[1].revents)
            poller_dispatch(self->poller, clock_now_ns());
    }
    return PLAIT_OK;
}
