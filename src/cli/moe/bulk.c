/* The bulk traffic. Its last element says whether its rank wants to stop. */
#include <stdlib.h>

#include "cli/moe/moe.h"

typedef plait_status (*transfer)(moe_bulk *self, float *sent, float *got, size_t count);

static float value_at(size_t index)
{
    return (float)(index % 128);
}

/* Every rank sends value_at plus its own offset. What has been checked is spoilt for the next call.
 */
static void check_and_spoil(moe_bulk *self, float *got, size_t count, int senders, float offset)
{
    int64_t wrong = 0;

    for (size_t i = 0; i < count; i++) {
        wrong += got[i] != value_at(i) * (float)senders + offset;
        got[i] = -1;
    }
    self->done.wrong += wrong;
}

static float offset_of(int rank)
{
    return (float)(rank % 64);
}

static plait_status reduce_gradient(moe_bulk *self, float *sent, float *got, size_t count)
{
    int size = plait_size(self->group);
    float offsets = 0;
    plait_status status =
        plait_allreduce(self->group, sent, got, count + 1, PLAIT_FLOAT32, PLAIT_SUM, NULL);

    for (int rank = 0; rank < size; rank++)
        offsets += offset_of(rank);
    check_and_spoil(self, got, count, size, offsets);
    self->done.sent_bytes += 2 * (int64_t)self->bytes * (size - 1) / size;
    return status;
}

static plait_status send_checkpoint(moe_bulk *self, float *sent, float *got, size_t count)
{
    plait_comm *group = self->group;
    int rank = plait_rank(group), size = plait_size(group),
        source = (rank + size - size / 2) % size;
    plait_request *receiving = NULL;
    plait_status status = plait_recv(group, got, count, PLAIT_FLOAT32, source, 0, NULL, &receiving);

    if (status)
        return status;
    status = plait_send(group, sent, count, PLAIT_FLOAT32, (rank + size / 2) % size, 0, NULL);

    plait_status received = plait_wait(&receiving);
    if (status || received)
        return status ? status : received;
    check_and_spoil(self, got, count, 1, offset_of(source));
    self->done.sent_bytes += size > 1 ? (int64_t)self->bytes : 0;
    return plait_allreduce(group, &sent[count], &got[count], 1, PLAIT_FLOAT32, PLAIT_SUM, NULL);
}

static void *repeat(moe_bulk *self, transfer once)
{
    size_t count = self->bytes / sizeof(float);
    float *sent = calloc(count + 1, sizeof *sent), *got = calloc(count + 1, sizeof *got);
    plait_status status = sent && got ? PLAIT_OK : fault_no_memory(&self->why);

    for (size_t i = 0; !status && i < count; i++)
        sent[i] = value_at(i) + offset_of(plait_rank(self->group));
    while (!status && got[count] == 0) {
        sent[count] = atomic_load(self->stop);
        status = library_check(once(self, sent, got, count), &self->why);
        self->done.calls++;
    }
    if (status)
        plait_abort(self->group);
    free(got);
    free(sent);
    return NULL;
}

void *moe_run_gradients(void *bulk)
{
    return repeat(bulk, reduce_gradient);
}

void *moe_run_checkpoints(void *bulk)
{
    return repeat(bulk, send_checkpoint);
}
