/* The way of data through a booking: chunks come, are summed, and go up or down.
 *
 * A frame is given a place only if all that lay there has been used, and a sum is made only of
 * whole chunks of one length. So nothing that the memory held before can leave it.
 *
 * A sum is overwritten only once all that it was sent to have answered it: the children with the
 * slot's next chunk, or the parent with the whole sum. So a driver may send it without a copy. */
#include "pool/aggregator/state.h"

static lane *lane_of(cord *line)
{
    return OWNER_OF(line, lane, line);
}

static slot *slot_of(const booking *self, uint64_t chunk)
{
    return &self->slots[chunk % self->terms.slots];
}

static chunk_form form_of(const frame *head)
{
    return (chunk_form){head->count, head->length, head->sequence, head->dtype, head->op};
}

/* ---- Places ---- */

static char *sum_of(const booking *self, uint64_t chunk)
{
    return self->memory + chunk % self->terms.slots * self->terms.chunk_bytes;
}

static char *take_shelf(booking *self)
{
    char *shelf = self->freed_shelf ? self->freed_shelf : self->unused_shelf;

    if (self->freed_shelf)
        memcpy(&self->freed_shelf, shelf, sizeof(char *));
    else
        self->unused_shelf += (size_t)self->terms.fan_in * self->terms.chunk_bytes;
    return shelf;
}

static void free_shelf(booking *self, char *shelf)
{
    memcpy(shelf, &self->freed_shelf, sizeof(char *));
    self->freed_shelf = shelf;
}

static char *place_chunk(const lane *from, const frame *head)
{
    booking *self = from->home;
    slot *next = slot_of(self, from->received);

    if (!next->chunks) {
        next->chunks = take_shelf(self);
        next->form = form_of(head);
    }
    return next->chunks + (size_t)(from - self->children) * self->terms.chunk_bytes;
}

/* ---- Checks ---- */

static bool has_form(const frame *head, chunk_form form)
{
    return head->count == form.count && head->length == form.length &&
           head->sequence == form.sequence && head->dtype == form.dtype && head->op == form.op;
}

static bool is_repeat(const lane *from, const frame *head)
{
    uint32_t next = (uint32_t)from->received;

    return is_before(head->round, next) && next - head->round <= from->received;
}

static const char *chunk_flaw(const lane *from, const frame *head)
{
    const booking *self = from->home;
    const slot *place = slot_of(self, from->received);
    size_t element_bytes = dtype_size(head->dtype);

    if (head->round != (uint32_t)from->received)
        return "a chunk out of order";
    if (from->received - from->sent >= self->terms.slots)
        return "a chunk whose slot is not free";
    if (!element_bytes || !op_is_defined(head->op, head->dtype))
        return "a chunk of an unknown type or operation";
    if (!head->length || head->length > self->terms.chunk_bytes || head->length % element_bytes)
        return "a chunk of a wrong length";
    if (head->op == PLAIT_AVG && (!head->count || head->count > UINT32_MAX))
        return "an average with a wrong divisor";
    if (place->chunks && !has_form(head, place->form))
        return "a chunk that disagrees with those of the other lanes";
    return NULL;
}

static const char *sum_flaw(const lane *from, const frame *head)
{
    if (head->round != (uint32_t)from->received || from->received == from->sent)
        return "a sum out of order";
    if (!has_form(head, form_of(&slot_of(from->home, from->received)->result.head)))
        return "a sum that disagrees with its chunk";
    return NULL;
}

static const char *find_place(cord *line, const frame *head, void **out)
{
    lane *from = lane_of(line);
    booking *self = from->home;
    bool is_up = from == &self->up;
    const char *flaw = NULL;

    if (head->type != (is_up ? CORD_SUM : CORD_CHUNK)) {
        flaw = "a frame of the wrong type";
    } else if (is_repeat(from, head)) {
        self->owner->repeats++;
        return NULL;
    } else {
        flaw = is_up ? sum_flaw(from, head) : chunk_flaw(from, head);
    }
    if (flaw) {
        self->has_bad_chunk = true;
        return flaw;
    }
    *out = is_up ? sum_of(self, from->received) : place_chunk(from, head);
    return NULL;
}

/* ---- Sums ---- */

static void wake_children(booking *self)
{
    for (uint32_t i = 0; i < self->terms.fan_in; i++)
        cord_wake(&self->children[i].line);
}

/* Each child has sent this chunk, so each has been sent the sum that the slot held. */
static void sum_next(booking *self)
{
    uint64_t chunk = self->summed++;
    uint32_t fan_in = self->terms.fan_in;
    slot *full = slot_of(self, chunk);
    chunk_form form = full->form;
    char *sum = sum_of(self, chunk);
    const void *sources[FAN_IN_MAX];

    for (uint32_t i = 0; i < fan_in; i++)
        sources[i] = full->chunks + (size_t)i * self->terms.chunk_bytes;
    reduce_run(&(reduction){
        .target = sum,
        .sources = sources,
        .source_count = fan_in,
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the type was checked on arrival */
        .count = form.length / dtype_size(form.dtype),
        .dtype = form.dtype,
        .op = form.op,
        .divisor = form.op == PLAIT_AVG && is_root(self) ? (uint32_t)form.count : 1,
    });

    frame head = {.type = is_root(self) ? CORD_SUM : CORD_CHUNK,
                  .round = (uint32_t)chunk,
                  .count = form.count,
                  .length = form.length,
                  .sequence = form.sequence,
                  .dtype = form.dtype,
                  .op = form.op};

    free_shelf(self, full->chunks);
    *full = (slot){.result = {head, sum}};
    self->summed_bytes += form.length;
    self->payer->summed_bytes += form.length;
    if (is_root(self))
        wake_children(self);
    else
        cord_wake(&self->up.line);
}

static const char *chunk_landed(cord *line, const frame *head)
{
    lane *from = lane_of(line);
    booking *self = from->home;

    self->payer->received_bytes += head->length;
    if (++slot_of(self, from->received++)->landed == self->terms.fan_in)
        sum_next(self);
    return NULL;
}

static const char *sum_landed(cord *line, const frame *head)
{
    lane *from = lane_of(line);

    (void)head;
    slot_of(from->home, from->received++)->result.head.type = CORD_SUM;
    wake_children(from->home);
    return NULL;
}

/* ---- Sending ---- */

static parcel *take(cord *line)
{
    lane *to = lane_of(line);
    booking *self = to->home;
    uint64_t ready = is_root(self) || to == &self->up ? self->summed : self->up.received;

    return to->taken < ready ? &slot_of(self, to->taken++)->result : NULL;
}

static void sent(cord *line, parcel *done)
{
    (void)done;
    lane_of(line)->sent++;
}

static void broken(cord *line, const fault *why)
{
    lane *lost = lane_of(line);
    booking *self = lost->home;
    bool is_up = lost == &self->up;
    ending cause = is_up ? ENDING_PARENT_GONE : ENDING_CHILD_GONE;
    fault told;

    if (is_up)
        fault_write(&told, why->status, "its parent at %s: %s", self->terms.parent.address,
                    why->text);
    else
        fault_write(&told, why->status, "lane %td: %s", lost - self->children, why->text);
    aggregator_end(self, self->has_bad_chunk ? ENDING_BAD_CHUNK : cause, told.text);
}

const cord_rules aggregator_child_rules = {
    .take = take, .sent = sent, .target = find_place, .landed = chunk_landed, .broken = broken};
const cord_rules aggregator_parent_rules = {
    .take = take, .sent = sent, .target = find_place, .landed = sum_landed, .broken = broken};
