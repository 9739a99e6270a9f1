/* A collective as a workload: the engines run their schedules, and each frame is a message. */
#include "sim/packets/workloads.h"

typedef struct courier {
    venue *at;
    traffic_rules rules;
} courier;

static void arrived(void *context, const message *whole)
{
    const traffic_rules *rules = context;

    rules->deliver(rules->context, whole->from, whole->to, &whole->head);
}

static plait_status open_net(void *context, const traffic_rules *rules, fault *why)
{
    courier *self = context;

    self->rules = *rules;
    net_listen(self->at->over, (listener){arrived, &self->rules});
    net_expect(self->at->over, rules->peers_per_rank * self->at->ranks_per_host);
    return net_admit(self->at->over, rules->sent_bytes, why);
}

static void send_frame(void *context, int from, int to, int way_index, const frame *head)
{
    const venue *at = ((courier *)context)->at;

    net_send(at->over, &(message){from, to, way_index, at->load->level, FRAME_BYTES + head->length,
                                  .head = *head});
}

static bool step_net(void *context)
{
    return net_step(((courier *)context)->at->over);
}

static plait_status explain(void *context, fault *why)
{
    return net_finish(((courier *)context)->at->over, why);
}

plait_status collective_play(venue *at, fault *why)
{
    courier self = {.at = at};

    /* It ends with the last rank. The engines' acknowledgements may then still be on their way. */
    return rehearse_over(at->job, &(carrier){&self, open_net, send_frame, step_net, explain}, why);
}
