#include "member/health.h"

#include <stdlib.h>

/* A mark is a version, and below that the loss: 0 for none, and LOSS_ALL for all. So of two reports
 * that cross, the worse stands. The ends of links come first, and then the hosts. */
enum {
    LOSS_BITS = 10,
    LOSS_ALL = (1 << LOSS_BITS) - 1,
    ENTRIES_MAX = 512, /* in a note */
};

typedef struct entry {
    uint32_t index, mark;
} entry;

/* Entries on their way to one rank, or to all but one. */
typedef struct bulletin {
    int rank;
    bool to_others;
    size_t count;
    entry entries[ENTRIES_MAX];
} bulletin;

struct health {
    engine *core;
    const fabric *graph;
    list subscribers;
    uint64_t stamp; /* the sum of the marks */
    size_t count;

    /* The latest remnant, which all groups and the paths tend to want. */
    remnant *kept;
    uint32_t *kept_marks;
    uint32_t marks[];
};

static uint32_t loss_of(uint32_t mark)
{
    return mark & LOSS_ALL;
}

static double share_of(uint32_t mark)
{
    return (double)(LOSS_ALL - loss_of(mark)) / LOSS_ALL;
}

static double link_share(const uint32_t *marks, int link)
{
    return MIN(share_of(marks[2 * (size_t)link]), share_of(marks[2 * (size_t)link + 1]));
}

static size_t host_index(const health *self, int host)
{
    return 2 * (size_t)self->graph->link_count + (size_t)host;
}

/* ---- News ---- */

static void bulletin_send(health *self, bulletin *news)
{
    size_t bytes = news->count * sizeof(entry);

    if (bytes && news->to_others)
        engine_tell_all(self->core, news->rank, TOPIC_HEALTH, news->entries, bytes);
    else if (bytes)
        engine_tell(self->core, news->rank, TOPIC_HEALTH, news->entries, bytes);
    news->count = 0;
}

static void bulletin_add(health *self, bulletin *news, entry added)
{
    news->entries[news->count++] = added;
    if (news->count == ENTRIES_MAX)
        bulletin_send(self, news);
}

static void merge(health *self, entry heard, bulletin *news)
{
    if (heard.mark <= self->marks[heard.index])
        return;
    self->stamp += heard.mark - self->marks[heard.index];
    self->marks[heard.index] = heard.mark;
    bulletin_add(self, news, heard);
    list_each (each, &self->subscribers, subscriber, link)
        engine_defer(self->core, &each->on_news);
}

static void report(health *self, size_t index, uint32_t loss)
{
    uint32_t old = self->marks[index];
    bulletin news = {.rank = -1, .to_others = true};

    /* After four million changes the version wraps, and the mark stays as it is. */
    if (loss != loss_of(old))
        merge(self, (entry){(uint32_t)index, (old | LOSS_ALL) + 1 + loss}, &news);
    bulletin_send(self, &news);
}

void health_report_end(health *self, int arc, double share)
{
    double left = MIN(MAX(share * LOSS_ALL + 0.5, 1), LOSS_ALL);

    report(self, (size_t)arc, share > 0 ? LOSS_ALL - (uint32_t)left : LOSS_ALL);
}

void health_report_host(health *self, int host, bool is_up)
{
    report(self, host_index(self, host), is_up ? 0 : LOSS_ALL);
}

static const char *hear(void *context, int rank, const void *note, size_t bytes)
{
    health *self = context;
    bulletin news = {.rank = rank, .to_others = true};
    const char *flaw = bytes % sizeof(entry) ? "news of the fabric that is cut short" : NULL;

    for (size_t at = 0; !flaw && at < bytes; at += sizeof(entry)) {
        entry heard;

        memcpy(&heard, (const char *)note + at, sizeof heard);
        if (heard.index < self->count)
            merge(self, heard, &news);
        else
            flaw = "news of something that the fabric does not have";
    }
    bulletin_send(self, &news);
    return flaw;
}

static void meet(void *context, int rank)
{
    health *self = context;

    if (!self->stamp)
        return;

    bulletin news = {.rank = rank};
    for (size_t i = 0; i < self->count; i++) {
        if (self->marks[i])
            bulletin_add(self, &news, (entry){(uint32_t)i, self->marks[i]});
    }
    bulletin_send(self, &news);
}

/* ---- What is known ---- */

double health_of_end(const health *self, int arc)
{
    return share_of(self->marks[arc]);
}

double health_of_link(const health *self, int link)
{
    return link_share(self->marks, link);
}

bool health_host_is_up(const health *self, int host)
{
    return !loss_of(self->marks[host_index(self, host)]);
}

uint64_t health_stamp(const health *self)
{
    return self->stamp;
}

size_t health_mark_count(const health *self)
{
    return self->count;
}

const uint32_t *health_marks(const health *self)
{
    return self->marks;
}

static plait_status make_remnant(const health *self, const uint32_t *marks, remnant **out,
                                 fault *why)
{
    const fabric *graph = self->graph;
    double *shares = calloc((size_t)graph->link_count + 1, sizeof *shares);
    bool *hosts_down = calloc((size_t)graph->host_count, sizeof *hosts_down);
    plait_status status = shares && hosts_down ? PLAIT_OK : fault_no_memory(why);

    if (status == PLAIT_OK) {
        for (int link = 0; link < graph->link_count; link++)
            shares[link] = link_share(marks, link);
        for (int host = 0; host < graph->host_count; host++)
            hosts_down[host] = loss_of(marks[host_index(self, host)]);
        status = remnant_create(graph, shares, hosts_down, out, why);
    }
    free(hosts_down);
    free(shares);
    return status;
}

static plait_status find_remnant(health *self, const uint32_t *marks, remnant **out, fault *why)
{
    bool is_whole = true, is_kept = self->kept;

    for (size_t i = 0; i < self->count; i++) {
        is_whole &= !loss_of(marks[i]);
        is_kept &= loss_of(marks[i]) == loss_of(self->kept_marks[i]);
    }
    if (!is_whole && !is_kept) {
        remnant *made = NULL;
        plait_status status = make_remnant(self, marks, &made, why);

        if (status != PLAIT_OK)
            return status;
        remnant_release(self->kept);
        self->kept = made;
        memcpy(self->kept_marks, marks, self->count * sizeof *marks);
    }
    *out = is_whole ? NULL : remnant_hold(self->kept);
    return PLAIT_OK;
}

plait_status health_remnant(health *self, remnant **out, fault *why)
{
    return find_remnant(self, self->marks, out, why);
}

plait_status health_adopt(health *self, const uint32_t *marks, uint64_t *stamp, remnant **out,
                          fault *why)
{
    bulletin news = {.rank = -1, .to_others = true};

    *stamp = 0;
    for (size_t i = 0; i < self->count; i++) {
        merge(self, (entry){(uint32_t)i, marks[i]}, &news);
        *stamp += marks[i];
    }
    bulletin_send(self, &news);
    return find_remnant(self, marks, out, why);
}

/* ---- Life ---- */

void health_subscribe(health *self, subscriber *added)
{
    list_init(&added->on_news.link);
    list_append(&self->subscribers, &added->link);
}

plait_status health_create(engine *core, const fabric *graph, health **out, fault *why)
{
    size_t count = 2 * (size_t)graph->link_count + (size_t)graph->host_count;
    health *self = calloc(1, sizeof *self + 2 * count * sizeof *self->marks);

    if (!self)
        return fault_no_memory(why);
    self->core = core;
    self->graph = graph;
    self->count = count;
    self->kept_marks = self->marks + count;
    list_init(&self->subscribers);
    engine_listen(core, TOPIC_HEALTH, (listener){self, hear, meet});
    *out = self;
    return PLAIT_OK;
}

void health_free(health *self)
{
    if (!self)
        return;
    engine_listen(self->core, TOPIC_HEALTH, (listener){0});
    remnant_release(self->kept);
    free(self);
}
