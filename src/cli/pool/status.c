/* Asks the controller for its status, and prints it once it is whole. */
#include "cli/pool/status.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/pool/visit.h"
#include "pool/letters.h"

/* Far more than a million workers take. */
#define STATUS_BYTES_MAX (256 * MIB)

static const char program[] = "plait pool status";

static const char help[] =
    "usage: plait pool status [--pool ADDRESS:PORT] [--json]\n"
    "\n"
    "Shows the pool's tenants, aggregators and teams, with their leases and use. With the\n"
    "controller's own key in PLAIT_POOL_KEY it shows all tenants, and with a tenant's key that "
    "one.\n"
    "\n"
    "Options:\n"
    "  --pool ADDRESS:PORT  the controller (default: PLAIT_POOL)\n"
    "  --json               print JSON\n"
    "  -h, --help           show this text\n";

typedef struct inquiry {
    const char *pool; /* as --pool has it, or NULL */
    status_form form;
    visit call;
    char *text;
    size_t size;
} inquiry;

enum {
    OPTION_POOL = CLI_FIRST_OPTION,
    OPTION_JSON,
};

static void opened(cord *line)
{
    notice_post(line, SUBJECT_INQUIRY, OWNER_OF(line, inquiry, call.line)->form, 0, NULL);
}

static const char *hear(cord *line, int about, const void *letter, size_t bytes)
{
    visit *self = OWNER_OF(line, visit, line);
    notice told;
    const char *flaw =
        about == SUBJECT_REFUSAL ? notice_read(letter, bytes, &told) : "a letter of the wrong kind";

    if (flaw)
        return flaw;
    fault_write(&self->why, PLAIT_ERROR_PEER, "%s", told.reason);
    self->is_over = true;
    cord_close(line);
    return NULL;
}

static const char *target(cord *line, const frame *head, void **out)
{
    inquiry *self = OWNER_OF(line, inquiry, call.line);

    if (head->type != CORD_TEXT)
        return "a frame of the wrong type";
    if (self->size + head->length > STATUS_BYTES_MAX)
        return "too long a status";

    char *larger = realloc(self->text, self->size + head->length + 1);
    if (!larger)
        return "a status for which there is no memory";
    self->text = larger;
    *out = larger + self->size;
    return NULL;
}

/* It goes to a terminal. */
static const char *landed(cord *line, const frame *head)
{
    inquiry *self = OWNER_OF(line, inquiry, call.line);

    for (const char *at = self->text + self->size; at < self->text + self->size + head->length;
         at++)
        if (*at != '\n' && (*at < ' ' || *at > '~'))
            return "a status that is not text";
    self->size += head->length;
    self->call.is_over = !head->length;
    if (self->call.is_over)
        cord_close(line);
    return NULL;
}

static int show(inquiry *self, const char *name, const endpoint *controller, const settings *given)
{
    static const cord_rules rules = {.letter_bytes = LETTER_BYTES_MAX,
                                     .opened = opened,
                                     .hear = hear,
                                     .target = target,
                                     .landed = landed,
                                     .broken = visit_broken};
    fault *why = &self->call.why;
    plait_status status = visit_pay(&self->call, &rules, controller, CORD_FOR_STATUS, given, -1);

    if (!status)
        fwrite(self->text, 1, self->size, stdout);
    free(self->text);
    if (status == PLAIT_ERROR_MISMATCH)
        fault_append(why, "; set PLAIT_POOL_KEY to the operator's key or a tenant's");
    return status ? cli_fail(program, "no status from the pool at %.128s: %s", name, why->text)
                  : cli_finish(program, EXIT_SUCCESS);
}

static plait_status take_option(void *into, int option, const char *text, fault *why)
{
    inquiry *out = into;

    (void)why;
    if (option == OPTION_POOL)
        out->pool = text;
    else
        out->form = STATUS_AS_JSON;
    return PLAIT_OK;
}

int pool_status_main(int argc, char **argv)
{
    static const struct option known[] = {
        {"pool", required_argument, NULL, OPTION_POOL},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const cli_syntax syntax = {
        .program = program, .help = help, .letters = ":h", .known = known, .take = take_option};
    inquiry asked = {.form = STATUS_AS_TEXT};
    int status = cli_read_options(&syntax, argc, argv, &asked);
    endpoint controller;
    settings given;
    fault why;

    if (status != CLI_PROCEED)
        return status;
    if (settings_read(environ, &given, &why))
        return cli_complain(program, &why);
    if (!asked.pool && !*given.pool)
        return cli_refuse(program, "give the controller's address with --pool, or in PLAIT_POOL");

    const char *name = asked.pool ? asked.pool : given.pool;

    if (visit_find_controller(asked.pool ? "--pool" : "PLAIT_POOL", name, &controller, &why))
        return cli_complain(program, &why);
    return show(&asked, name, &controller, &given);
}
