#include "engine/frame.h"

#include <inttypes.h>

#include "reduce/reduce.h"

static size_t payload_limit(const frame *head)
{
    bool eager = head->flags & FRAME_EAGER;

    switch (head->type) {
    case FRAME_DATA:
        return eager ? FRAME_EAGER_MAX : FRAME_PAYLOAD_MAX;
    case FRAME_OFFER:
        return eager ? FRAME_EAGER_MAX : 0;
    case FRAME_PIECE:
        return FRAME_PAYLOAD_MAX;
    case FRAME_FAIL:
        return FAULT_TEXT_MAX;
    case FRAME_NOTE:
        return FRAME_NOTE_MAX;
    default:
        return 0;
    }
}

const char *frame_flaw(const frame *head)
{
    if (head->type >= FRAME_TYPE_COUNT)
        return "an unknown type";
    if (head->flags & ~FRAME_ALL_FLAGS)
        return "unknown flags";
    if ((head->flags & FRAME_EAGER) && head->type != FRAME_DATA && head->type != FRAME_OFFER)
        return "a claim on the allowance, but no data";
    if ((head->flags & FRAME_BULK) && frame_bulk_bytes(head) - 1 >= FRAME_PAYLOAD_MAX)
        return "a place among the bulk data, but no length that it could have there";
    if (head->length > payload_limit(head))
        return "too long a payload";
    if (head->kind >= COLLECTIVE_COUNT || head->shape >= SHAPE_COUNT || head->dtype >= DTYPE_COUNT)
        return "an unknown collective or element type";
    if (head->type == FRAME_FAIL ? head->op == PLAIT_OK || head->op >= STATUS_COUNT
                                 : head->op >= OP_COUNT)
        return "an unknown operation or status";
    return NULL;
}

void frame_describe(const frame *head, fault *out)
{
    fault_append(out, "%s%s", collective_name(head->kind), shape_suffix(head->shape));
    if (head->kind == COLLECTIVE_BARRIER)
        return;
    if (collective_reduces(head->kind))
        fault_append(out, " (%s)", op_name(head->op));
    if (head->shape == SHAPE_PAIRWISE)
        fault_append(out, " of %s elements", dtype_name(head->dtype));
    else
        fault_append(out, " of %" PRIu64 " %s elements", head->count, dtype_name(head->dtype));
    if (collective_has_root(head->kind))
        fault_append(out, " with root %u", head->root);
}
