#include "cli/launch/timetable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How often a file is looked for: about as long as an event takes to bring about. */
#define FILE_POLL_NS (10 * MILLISECOND_NS)

static const struct {
    const char *name;
    const char *form, *example; /* of what follows the name */
    bool has_how;
} actions[ACTION_COUNT] = {
    [ACTION_KILL] = {"kill", ":RANKS", ":0,3", false},
    [ACTION_FREEZE] = {"freeze", ":RANKS", ":3", false},
    [ACTION_THAW] = {"thaw", ":RANKS", ":3", false},
    [ACTION_JOIN] = {"join", ":HOST", ":h3", false},
    [ACTION_START] = {"start", ":NAMES", ":controller", false},
    [ACTION_CRASH] = {"crash", ":HOSTS", ":h3", false},
    [ACTION_CUT] = {"cut", ":LINK", ":h0/eth0", false},
    [ACTION_SILENCE] = {"silence", ":LINK[:in|out]", ":h0/eth0", true},
    [ACTION_SLOW] = {"slow", ":LINK:RATE", ":h0/eth0:50Mbit", true},
    [ACTION_RESTORE] = {"restore", ":LINK", ":h0/eth0", false},
    [ACTION_RESET] = {"reset", ":LINK", ":h0/eth0", false},
    [ACTION_PARTITION] = {"partition", ":HOSTS", ":h3,h4", false},
    [ACTION_HEAL] = {"heal", "", "", false},
};

/* Empties the text if it is a time, and leaves a path. */
static plait_status parse_when(char *text, int64_t *at_ns, fault *why)
{
    int64_t time_ns = FOREVER_NS;

    if (!strchr(text, '/')) {
        if (parse_duration(text, &time_ns, why))
            return why->status;
        if (time_ns >= FOREVER_NS)
            return fault_set(why, PLAIT_ERROR_ARGUMENT, "give a time, such as 2s");
        *text = '\0';
    }
    *at_ns = time_ns;
    return PLAIT_OK;
}

static plait_status parse_action(const char *name, bool in_lab, event_action *out, fault *why)
{
    event_action end = in_lab ? ACTION_COUNT : ACTION_START;

    for (*out = 0; *out < ACTION_COUNT; ++*out)
        if (strcmp(name, actions[*out].name) == 0)
            return *out < end ? PLAIT_OK
                              : fault_set(why, PLAIT_ERROR_ARGUMENT,
                                          "%s needs the hosts and links of plait lab", name);
    fault_write(why, PLAIT_ERROR_ARGUMENT, "the actions are");
    for (event_action each = 0; each < end; each++)
        fault_append(why, "%s %s", !each ? "" : each < end - 1 ? "," : " and", actions[each].name);
    fault_append(why, ", not \"%.64s\"", name);
    return PLAIT_ERROR_ARGUMENT;
}

static plait_status parse_event(event *out, bool in_lab, fault *why)
{
    char *rest = out->file;

    strsep(&rest, ":");
    const char *name = strsep(&rest, ":");
    out->what = strsep(&rest, ":");
    out->how = rest;
    if (!name)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "write TIME:ACTION:WHAT, such as 2s:kill:0");
    if (parse_when(out->file, &out->at_ns, why) || parse_action(name, in_lab, &out->action, why))
        return why->status;

    bool bare = out->action == ACTION_HEAL || (out->action == ACTION_JOIN && !in_lab);
    if (bare ? !out->what : out->what && *out->what && (!out->how || actions[out->action].has_how))
        return PLAIT_OK;
    return fault_set(why, PLAIT_ERROR_ARGUMENT, "write TIME:%s%s, such as 2s:%s%s", name,
                     bare ? "" : actions[out->action].form, name,
                     bare ? "" : actions[out->action].example);
}

plait_status timetable_add(timetable *self, const char *text, bool in_lab, fault *why)
{
    if (self->count == EVENTS_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it may be given %d times at most", EVENTS_MAX);
    if (strlen(text) >= EVENT_TEXT_MAX)
        return fault_set(why, PLAIT_ERROR_ARGUMENT, "it takes at most %d characters",
                         EVENT_TEXT_MAX - 1);

    event added = {.text = text, .file = strdup(text)};
    if (!added.file)
        return fault_no_memory(why);
    if (parse_event(&added, in_lab, why)) {
        free(added.file);
        return fault_set(why, why->status, "in \"%.200s\", %s", text, why->text);
    }

    int place = self->count++;
    for (; place > 0 && self->list[place - 1].at_ns > added.at_ns; place--)
        self->list[place] = self->list[place - 1];
    self->list[place] = added;
    self->joins += added.action == ACTION_JOIN;
    return PLAIT_OK;
}

void timetable_destroy(timetable *self)
{
    while (self->count > 0)
        free(self->list[--self->count].file);
}

bool list_next(const char **rest, char item[EVENT_TEXT_MAX])
{
    if (!*rest)
        return false;

    int length = (int)strcspn(*rest, ",");
    snprintf(item, EVENT_TEXT_MAX, "%.*s", length, *rest);
    *rest = (*rest)[length] ? *rest + length + 1 : NULL;
    return true;
}

event *timetable_due(timetable *self, int64_t elapsed_ns)
{
    event *due = NULL;

    /* Backwards, so that a file that comes meanwhile cannot upset the order of its events. */
    for (int i = self->count - 1; i >= 0; i--) {
        event *each = &self->list[i];
        if (!each->done &&
            (*each->file ? access(each->file, F_OK) == 0 : each->at_ns <= elapsed_ns))
            due = each;
    }
    return due;
}

int64_t timetable_next_ns(const timetable *self, int64_t elapsed_ns)
{
    int64_t next_ns = FOREVER_NS;

    for (const event *each = self->list; each < self->list + self->count; each++)
        if (!each->done)
            next_ns = MIN(next_ns, *each->file ? elapsed_ns + FILE_POLL_NS : each->at_ns);
    return next_ns;
}

bool timetable_awaits(const timetable *self, event_action wanted)
{
    for (const event *each = self->list; each < self->list + self->count; each++)
        if (!each->done && each->action == wanted)
            return true;
    return false;
}

void event_announce(const event *self, const char *program, const char *words, int64_t began_ns,
                    int fd)
{
    char time[32];

    snprintf(time, sizeof time, "%gs", (double)self->at_ns / SECOND_NS);
    dprintf(fd, "%s: at %s, %s (clock %.6f)\n", program, *self->file ? self->file : time, words,
            (double)began_ns / SECOND_NS);
}
