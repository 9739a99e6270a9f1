#include "io/join/legs.h"

#include "io/join/joined.h"
#include "io/join/sockets.h"

/* A request is a number with three digits: the next rank, the relay's NIC, and the next rank's NIC.
 * NICs count from their host's first. */
enum {
    NICS = FABRIC_HOST_NICS_MAX
};

_Static_assert(RANKS_MAX <= DETAILS_MAX / NICS / NICS, "a request fits into a hello");

int site_leader(const job *members, int site)
{
    int leader = -1;

    for (int rank = 0; rank < job_size(members); rank++) {
        if (job_site(members, rank) != site)
            continue;
        if (!job_is_gone(members, rank))
            return rank;
        leader = rank;
    }
    return leader;
}

endpoint nic_endpoint(const job *members, int nic, int rank)
{
    return endpoint_at(job_nic_address(members, nic), job_card(members, rank)->port);
}

int nic_of_socket(const job *members, int fd)
{
    address own;

    return socket_own_address(fd, &own)
               ? fabric_find_address(job_fabric(members), address_text(&own))
               : FABRIC_NONE;
}

void legs_lay(const job *members, way route, hello claims, relay_chooser choose, void *context,
              leg *out)
{
    const fabric *graph = job_fabric(members);

    for (int i = route.hop_count - 1; i >= 0; i--) {
        hop taken = route.hops[i];
        uint32_t request = (claims.to * NICS + (uint32_t)nic_place(graph, taken.from)) * NICS +
                           (uint32_t)nic_place(graph, taken.to);

        out[i] = (leg){nic_endpoint(members, taken.to, (int)claims.to), claims};
        if (i) {
            claims.purpose = purpose_with(PURPOSE_RELAY, request);
            claims.to = (uint32_t)choose(context, graph->nics[taken.from].host);
        }
    }
}

static int nic_at_place(const job *members, int rank, uint32_t place)
{
    const fabric_host *host = &job_fabric(members)->hosts[job_site(members, rank)];

    return place < (uint32_t)host->nic_count ? host->first_nic + (int)place : FABRIC_NONE;
}

uint32_t legs_read_request(const job *members, const hello *claims, hop *onward, int *rank)
{
    const fabric_nic *nics = job_fabric(members)->nics;
    uint32_t request = hello_detail(claims);
    int own = job_rank(members), next = (int)(request / NICS / NICS);

    if (next >= job_size(members))
        return next < job_capacity(members) ? VERDICT_LATER : VERDICT_REFUSED;
    if (job_site(members, next) == job_site(members, own) || job_site(members, next) == FABRIC_NONE)
        return VERDICT_REFUSED;

    int from = nic_at_place(members, own, request / NICS % NICS);
    int to = nic_at_place(members, next, request % NICS);

    if (from == FABRIC_NONE || to == FABRIC_NONE || nics[from].network == FABRIC_NONE ||
        nics[from].network != nics[to].network)
        return VERDICT_REFUSED;
    *onward = (hop){from, to};
    *rank = next;
    return VERDICT_WELCOME;
}

/* A pinned socket hears only its own NIC. Where NICs share a subnet, Linux by default lets any of
 * them answer ARP for the others, and then the connection has to stay as it is. */
void legs_pin_accepted(const job *members, int fd, const logger *log)
{
    int nic = nic_of_socket(members, fd);
    const address *own = nic == FABRIC_NONE ? NULL : job_nic_address(members, nic);

    if (own && socket_came_through(fd, own))
        socket_pin(fd, own);
    else if (own && *own->nic)
        log_write(log, LOG_WARN, "packets for %s come in on another NIC than %s, " ARP_ADVICE,
                  address_text(own), own->nic);
}
