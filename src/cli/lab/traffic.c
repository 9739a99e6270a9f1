#include "cli/lab/traffic.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/lab/netlink.h"
#include "cli/text.h"

static bool read_queue(void *context, const struct nlmsghdr *message)
{
    traffic *self = context;
    const struct tcmsg *queue = NLMSG_DATA(message);
    int arc = (int)(queue->tcm_handle >> 16) - 1;
    int left = (int)TCA_PAYLOAD(message);

    if (queue->tcm_parent != TC_H_ROOT || arc < 0 || arc >= 2 * LAYOUT_LINKS_MAX)
        return true;
    for (const struct rtattr *each = TCA_RTA(queue); RTA_OK(each, left);
         each = RTA_NEXT(each, left)) {
        struct tc_stats counted = {0};
        if (each->rta_type != TCA_STATS)
            continue;
        memcpy(&counted, RTA_DATA(each), MIN(sizeof counted, RTA_PAYLOAD(each)));
        self->bytes[arc] = counted.bytes;
        self->drops[arc] = counted.drops;
    }
    return true;
}

/* A failure sets errno. */
static bool read_queues(traffic *self, int kernel)
{
    struct {
        struct nlmsghdr header;
        struct tcmsg body;
    } request = {.header = {.nlmsg_len = sizeof request,
                            .nlmsg_type = RTM_GETQDISC,
                            .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};

    return send(kernel, &request, sizeof request, 0) >= 0 &&
           netlink_read_list(kernel, RTM_NEWQDISC, read_queue, self);
}

/* A queue counts the headers of every packet on the wire, which a device does not for offloads. */
static plait_status count_node(void *context, int node, fault *why)
{
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    plait_status status = PLAIT_OK;

    (void)node;
    if (kernel < 0 || !read_queues(context, kernel))
        status = fault_set(why, PLAIT_ERROR_SYSTEM, "cannot read the links' counters: %s",
                           errno_text(errno));
    if (kernel >= 0)
        close(kernel);
    return status;
}

plait_status traffic_count(const lab *in, traffic *out, fault *why)
{
    return spaces_visit(&in->spaces, &in->plan, count_node, out, why);
}

#define end_text(plan, arc) link_end_text((plan)->graph, layout_end(plan, arc))

static int management_end(const layout *plan)
{
    return plan->data->link_count + plan->host_count;
}

/* The links of the boxes and of the controller are the lab's own business. */
static bool is_reported(const layout *plan, int link)
{
    return layout_limits(plan, link) && link < management_end(plan);
}

void traffic_print_table(const traffic *self, const layout *plan, FILE *to)
{
    int arc_count = 2 * plan->graph->link_count;
    int width = 1;

    for (int arc = 0; arc < arc_count; arc++)
        if (is_reported(plan, arc / 2))
            width = MAX(width, (int)strlen(end_text(plan, arc)));
    fprintf(to, "%-*s  %-*s  %10s  %14s  %14s  %8s\n", width, "A", width, "B", "rate",
            "bytes A to B", "bytes B to A", "drops");
    for (int arc = 0; arc < arc_count; arc += 2)
        if (is_reported(plan, arc / 2))
            fprintf(to, "%-*s  %-*s  %10s  %14" PRIu64 "  %14" PRIu64 "  %8" PRIu64 "\n", width,
                    end_text(plan, arc), width, end_text(plan, arc + 1),
                    rate_text(arc_rate_bps(plan->graph, arc)), self->bytes[arc],
                    self->bytes[arc + 1], self->drops[arc] + self->drops[arc + 1]);
}

/* The names of a fabric hold nothing that JSON must escape. */
static void print_links(const traffic *self, const layout *plan, int first, int end, FILE *to)
{
    for (int arc = 2 * first; arc < 2 * end; arc += 2)
        fprintf(to,
                "%s\n    {\"ends\": [\"%s\", \"%s\"], \"fabric_bps\": %.0f, \"bytes\": [%" PRIu64
                ", %" PRIu64 "], \"drops\": [%" PRIu64 ", %" PRIu64 "]}",
                arc > 2 * first ? "," : "", end_text(plan, arc), end_text(plan, arc + 1),
                arc_rate_bps(plan->graph, arc), self->bytes[arc], self->bytes[arc + 1],
                self->drops[arc], self->drops[arc + 1]);
}

void traffic_print_json(const traffic *self, const layout *plan, FILE *to)
{
    fputs("{\n  " JSON_VERSION ",\n  \"links\": [", to);
    print_links(self, plan, 0, plan->link_count, to);
    fputs("\n  ],\n  \"management\": [", to);
    print_links(self, plan, plan->data->link_count, management_end(plan), to);
    fputs("\n  ]\n}\n", to);
}
