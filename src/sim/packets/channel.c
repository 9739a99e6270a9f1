/* Messages between ranks. Within a host they take no packets. Between hosts they join a flow's
 * bytes, which each relay passes on as soon as it has them in order. */
#include "sim/packets/model.h"

static int way_index(const net *self, const message *sent)
{
    const rehearsal *job = self->job;
    int here = job->sites[sent->from], place = 0;

    if (sent->way != WAY_OF_RANK)
        return sent->way;
    while (place < sent->from && job->sites[sent->from - place - 1] == here)
        place++;
    return place % routes_count(job->ways, here, job->sites[sent->to]);
}

static channel *open_channel(net *self, const message *like, uint64_t key)
{
    const rehearsal *job = self->job;
    int index = way_index(self, like);
    way taken = routes_way(job->ways, job->sites[like->from], job->sites[like->to], index);
    channel *made = net_allocate(self, sizeof *made);

    for (int i = 0; made && i < taken.hop_count; i++) {
        flow *added = flow_open(self, taken.hops[i], like->level,
                                hash_add(hash_add(self->luck.seed, key), (uint64_t)i));

        if (!added)
            return NULL;
        *(made->last ? &made->last->onward : &made->first) = added;
        made->last = added;
        made->key = key;
    }
    return made;
}

/* NULL after a fault. */
static channel *find_channel(net *self, const message *like)
{
    uint64_t key = (uint64_t)like->from << 40 | (uint64_t)like->to << 16 |
                   (uint64_t)(like->way - WAY_OF_RANK) << 1 | like->level;
    channel **at = &self->channels[hash_add(0, key) % CHANNEL_BUCKETS];

    while (*at && (*at)->key != key)
        at = &(*at)->next;
    if (!*at)
        *at = open_channel(self, like, key);
    return *at;
}

static bool is_inner(const net *self, const message *sent)
{
    return self->job->sites[sent->from] == self->job->sites[sent->to];
}

void net_connect(net *self, const message *like)
{
    if (!is_inner(self, like))
        find_channel(self, like);
}

static letter *write_letter(net *self, const message *sent)
{
    letter *made = self->spare_letters ? self->spare_letters : net_allocate(self, sizeof *made);

    if (!made)
        return NULL;
    self->spare_letters = made->next;
    self->letter_count++;
    *made = (letter){.home = self, .posted_ns = self->future.now_ns, .body = *sent};
    return made;
}

static void send_inner(net *self, letter *sent)
{
    int64_t *free_ns = &self->inner_free_ns[sent->body.from];
    double busy_ns = (double)sent->body.bytes * 8e9 / self->rules.inner_rate_bps;
    double done_ns = (double)MAX(*free_ns, self->future.now_ns) + busy_ns;

    *free_ns = (int64_t)MIN(done_ns, 2 * NET_TIME_MAX_NS);
    wheel_add(&self->future, *free_ns, letter_deliver, sent);
}

void net_send(net *self, const message *sent)
{
    letter *added = write_letter(self, sent);

    if (added && is_inner(self, sent)) {
        send_inner(self, added);
        return;
    }

    channel *over = added ? find_channel(self, sent) : NULL;
    if (!over)
        return;
    added->end = over->first->posted + sent->bytes;
    *(over->last->letters ? &over->last->last_letter->next : &over->last->letters) = added;
    over->last->last_letter = added;
    sender_post(over->first, sent->bytes);
}

void letter_deliver(void *subject)
{
    letter *whole = subject;
    net *home = whole->home;

    home->end_ns = home->future.now_ns;
    home->letter_count--;
    if (home->told.arrived)
        home->told.arrived(home->told.context, &whole->body);
    whole->next = home->spare_letters;
    home->spare_letters = whole;
}
