/* Whether a lab's pool is ready. It runs `plait pool status` on the controller's host, since the
 * keeper is on no network that leads there. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/lab/daemons.h"
#include "fabric/document.h"

static _Noreturn void become_status(const daemons *self, const lab *in, int output)
{
    fault why;

    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
        !unsetenv("PLAIT_LOG") && !daemons_enter(self, in, 0, &why))
        execl(self->program, self->program, "pool", "status", "--json", (char *)NULL);
    _exit(EXIT_FAILURE);
}

/* The caller frees the text, whatever the outcome. */
static plait_status fetch_status(const daemons *self, const lab *in, char **text, fault *why)
{
    int ends[2], ending = 0;
    size_t room = 0;

    if (pipe2(ends, O_CLOEXEC))
        return fault_set(why, PLAIT_ERROR_SYSTEM, "cannot make a pipe: %s", errno_text(errno));

    pid_t child = fork();
    if (child == 0)
        become_status(self, in, ends[1]);
    close(ends[1]);

    FILE *answer = fdopen(ends[0], "r");
    bool has_text = answer && getdelim(text, &room, '\0', answer) > 0;
    if (answer)
        fclose(answer);
    else
        close(ends[0]);
    if (child > 0 && waitpid(child, &ending, 0) == child && !ending && has_text)
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_SYSTEM, "the controller does not answer: %.*s",
                     has_text ? (int)strcspn(*text, "\n") : 0, has_text ? *text : "");
}

static const node *field(const node *map, const char *key)
{
    for (const node *each = map && map->kind == NODE_MAP ? map->first : NULL; each;
         each = each->next->next)
        if (strcmp(each->text, key) == 0)
            return each->next;
    return NULL;
}

static bool has_enrolled(const node *status, const char *name)
{
    const node *all = field(status, "aggregators");

    for (const node *each = all ? all->first : NULL; each; each = each->next) {
        const node *called = field(each, "name"), *enrolled = field(each, "enrolled");
        if (called && enrolled && strcmp(called->text, name) == 0)
            return strcmp(enrolled->text, "true") == 0;
    }
    return false;
}

plait_status daemons_check(const daemons *self, const lab *in, int count, fault *why)
{
    document read = {0};
    char *text = NULL;
    int line = 0;
    plait_status status = fetch_status(self, in, &text, why);

    if (!status && document_read(text, strlen(text), &read, &line, why))
        status = fault_set(why, why->status, "line %d of the pool's status: %s", line, why->text);
    for (int i = 0; i < count - 1 && !status; i++)
        if (!has_enrolled(read.root, in->plan.data->aggregators[i].name))
            status = fault_set(why, PLAIT_ERROR_SYSTEM, "the aggregator %s does not enrol",
                               in->plan.data->aggregators[i].name);
    document_clear(&read);
    free(text);
    return status;
}
