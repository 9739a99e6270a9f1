#include "ways/requests.h"

#include <unistd.h>

#include "io/join/joined.h"
#include "io/join/legs.h"
#include "io/join/sockets.h"
#include "support/ranks.h"

/* Asks rank 1 for a hop, and gives the verdict. The socket stays open. */
static uint32_t ask(const job *members, uint32_t rank, uint32_t from, uint32_t to, int *fd)
{
    uint32_t request = (rank * FABRIC_HOST_NICS_MAX + from) * FABRIC_HOST_NICS_MAX + to;
    endpoint relay = nic_endpoint(members, job_fabric(members)->hosts[1].first_nic, 1);
    watch line = {.fd = *fd = socket_dial(&relay)};
    handshake shake;

    handshake_dial(&shake, &members->key,
                   (hello){PROTOCOL_VERSION, purpose_with(PURPOSE_RELAY, request), 0, 1},
                   (uint8_t[NONCE_BYTES]){0});
    while (!watch_shake(&line, &shake) && handshake_wants(&shake))
        usleep(100);
    rank_check(shake.state == HANDSHAKE_DONE, "the relay does not answer");
    return shake.verdict;
}

void ask_wrongly(const job *members)
{
    /* No such rank; itself; no such NIC here, or there; NICs on different networks. */
    static const uint32_t requests[][3] = {{3, 1, 0},  {RANKS_MAX, 1, 0}, {1, 0, 0}, {2, 2, 0},
                                           {2, 31, 0}, {2, 1, 1},         {2, 0, 0}};

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        int fd = -1;

        rank_check(ask(members, requests[i][0], requests[i][1], requests[i][2], &fd) ==
                       VERDICT_REFUSED,
                   "request %zu is not refused", i);
        close(fd);
    }
}

void ask_too_much(const job *members)
{
    int fds[64], count = 0;
    uint32_t verdict = VERDICT_WELCOME;

    while (verdict == VERDICT_WELCOME && count < (int)COUNT_OF(fds))
        verdict = ask(members, 2, 1, 0, &fds[count++]);
    rank_check(verdict == VERDICT_LATER && count > 3, "verdict %u on circuit %d", verdict, count);
    while (count)
        close(fds[--count]);
}
