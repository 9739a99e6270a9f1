/* Feeds an aggregator whatever letters and frames its controller, children and parents might send.
 *
 * The input is a script. A letter or a frame starts sound and is then edited, so that it reaches
 * past the first checks. All payloads are zeros, so any other byte in a sum is dirt. */

#include "../pool/aggregator_rig.h"
#include "base/wire.h"
#include "fuzz.h"

enum {
    WIRES_IN_PLAY = 8
};

typedef struct scene {
    reader script;
    rig stand;
    /* By wire. */
    uint32_t rounds[RIG_WIRES];
    parcel *out[RIG_WIRES]; /* taken, and not yet sent */
    frame coming[RIG_WIRES];
    void *targets[RIG_WIRES];
} scene;

static void edit(scene *self, void *bytes, size_t size)
{
    for (int edits = read_u8(&self->script) % 4; edits; edits--) {
        size_t at = read_u8(&self->script) % size;

        ((uint8_t *)bytes)[at] = read_u8(&self->script);
    }
}

static void post_letter(scene *self, uint8_t choice)
{
    uint32_t number = 1 + choice % 4;

    if (choice & 4) {
        notice_post(&self->stand.pen, read_u8(&self->script) % 16, number, 0, "why");
        return;
    }

    berth parent = {"198.18.0.3:1", choice & 8, 0};
    booking_terms terms =
        rig_terms("ants", number, 1 + choice / 16 % 4, 1 + choice / 64, CHUNK_BYTES_MIN, parent);

    booking_post(&self->stand.pen, SUBJECT_BOOK, &terms);
}

static void send_letter(scene *self)
{
    post_letter(self, read_u8(&self->script));

    parcel *sound = cord_take(&self->stand.pen);
    cord *control = self->stand.control->end;
    uint8_t letter[LETTER_BYTES_MAX] = {0}, change = read_u8(&self->script);
    frame head = sound->head;

    memcpy(letter, sound->payload, head.length);
    cord_sent(&self->stand.pen, sound);
    edit(self, letter, head.length);
    if (change >= 240)
        head.length += change - 248;
    if (control && !control->is_open)
        cord_open(control);
    if (control)
        cord_deliver(control, &head, letter);
}

static void attach(scene *self, uint8_t choice)
{
    calling claims = {CORD_FOR_CHUNKS, 1 + choice % 4, choice / 4 % 8};

    rig_attach(&self->stand, claims, rig_booking_key("ants", claims.name));
}

static void begin_frame(scene *self, size_t index, cord *end, bool is_edited)
{
    frame *head = &self->coming[index];

    *head = (frame){.type = self->stand.wires[index].claims.purpose ? CORD_SUM : CORD_CHUNK,
                    .round = self->rounds[index]++,
                    .length = 128,
                    .count = 1};
    if (is_edited)
        edit(self, head, sizeof *head);
    self->targets[index] = cord_arrive(end, head);
}

static void finish_frame(scene *self, size_t index, cord *end)
{
    memset(self->targets[index], 0, self->coming[index].length);
    self->targets[index] = NULL;
    cord_landed(end, &self->coming[index]);
}

static void read_frame(scene *self, size_t index, wire *from)
{
    parcel *done = self->out[index];

    self->out[index] = done ? NULL : rig_take(from);
    if (!done)
        return;
    for (uint32_t i = 0; done->head.type != CORD_LETTER && i < done->head.length; i++)
        require(((const char *)done->payload)[i] == 0);
    cord_sent(from->end, done);
}

static void use_wire(scene *self, size_t index, int action)
{
    wire *which = &self->stand.wires[index];

    if (!which->end)
        return;
    if (action == 0) {
        rig_break(which, index % 2 ? PLAIT_ERROR_PEER : PLAIT_ERROR_MISMATCH);
    } else if (!which->end->is_open) {
        cord_open(which->end);
    } else if (action < 5) {
        read_frame(self, index, which);
        if (action > 1)
            read_frame(self, index, which);
    } else if (which != self->stand.control) {
        if (!self->targets[index])
            begin_frame(self, index, which->end, action > 8);
        if (self->targets[index] && action % 4)
            finish_frame(self, index, which->end);
    }
}

static void attach_and_send(scene *self, uint32_t number)
{
    wire *first = rig_attach(&self->stand, (calling){CORD_FOR_CHUNKS, number, 0},
                             rig_booking_key("ants", number));
    size_t index = (size_t)(first - self->stand.wires);

    begin_frame(self, index, first->end, false);
    finish_frame(self, index, first->end);
}

/* A root awaits the second of two chunks, and a leaf its sum, so that short scripts get far. */
static void set_scene(scene *self)
{
    rig *stand = &self->stand;
    booking_terms root = rig_terms("ants", 1, 2, 2, CHUNK_BYTES_MIN, (berth){"", 0, 0});
    booking_terms leaf = rig_terms("ants", 2, 1, 2, CHUNK_BYTES_MIN, (berth){"198.18.0.3:1", 8, 0});

    rig_open(stand);
    cord_open(stand->control->end);
    booking_post(&stand->pen, SUBJECT_BOOK, &root);
    booking_post(&stand->pen, SUBJECT_BOOK, &leaf);
    rig_send_letters(stand);
    cord_open(stand->parent->end);
    attach_and_send(self, 1);
    rig_attach(stand, (calling){CORD_FOR_CHUNKS, 1, 1}, rig_booking_key("ants", 1));
    attach_and_send(self, 2);
    cord_sent(stand->parent->end, rig_take(stand->parent));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scene self = {.script = {data, size, false}};

    set_scene(&self);
    /* No wire is used twice, so what is kept by wire stays true. */
    while (self.script.left && self.stand.wires_made < RIG_WIRES / 2) {
        uint8_t action = read_u8(&self.script);

        if (action % 16 < 12)
            use_wire(&self, action / 16 % WIRES_IN_PLAY, action % 16);
        else if (action % 16 == 12)
            send_letter(&self);
        else if (action % 16 == 13)
            rig_pass_time(&self.stand, action * (10 * MILLISECOND_NS));
        else
            attach(&self, read_u8(&self.script));
    }
    free(rig_metrics(&self.stand));
    rig_close(&self.stand);
    return 0;
}
