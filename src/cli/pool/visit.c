#include "cli/pool/visit.h"

#include "io/clock.h"
#include "io/join/watch.h"
#include "io/switchboard.h"
#include "pool/keys.h"

/* For a controller that beats, and never answers. */
#define PATIENCE_NS (30 * SECOND_NS)

plait_status visit_find_controller(const char *source, const char *text, endpoint *out, fault *why)
{
    if (endpoint_resolve(text, out, why))
        return fault_set(why, why->status, "%s: %s", source, why->text);
    if (!out->v4.sin_port)
        return fault_set(why, PLAIT_ERROR_ARGUMENT,
                         "%s: give the controller's port, which is not 0", source);
    return PLAIT_OK;
}

void visit_broken(cord *line, const fault *why)
{
    visit *self = OWNER_OF(line, visit, line);

    if (!self->is_over)
        self->why = *why;
    self->is_over = true;
}

plait_status visit_pay(visit *self, const cord_rules *rules, const endpoint *controller,
                       cord_purpose purpose, const settings *options, int rank)
{
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    secret key = key_from_text(options->pool_key);
    switchboard *board = NULL;
    station cords;

    if (switchboard_create((logger){options->log, rank}, &board, &self->why))
        return self->why.status;
    station_open(&cords, switchboard_driver(board));
    cord_dial(&self->line, &cords, rules, endpoint_text(controller), &key,
              (calling){purpose, key_fingerprint(&key), 0});
    while (!self->is_over && clock_now_ns() < deadline_ns) {
        switchboard_serve(board);

        int64_t beat_ns = station_tick(&cords);
        int64_t limit_ns = switchboard_advance(board, clock_now_ns());

        if (!switchboard_flush(board) && !self->is_over)
            poller_wait(switchboard_fd(board), MIN(beat_ns, limit_ns));
    }
    if (!self->is_over)
        fault_write(&self->why, PLAIT_ERROR_PEER, "it has not answered in %s",
                    duration_text(PATIENCE_NS));
    cord_close(&self->line);
    switchboard_free(board);
    return self->why.status;
}
