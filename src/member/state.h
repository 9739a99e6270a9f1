/* What the files of an agreement share. */
#ifndef PLAIT_MEMBER_STATE_H
#define PLAIT_MEMBER_STATE_H

#include "member/agreement.h"

typedef enum note_kind {
    NOTE_ASK,    /* the sender leads, and wants a report */
    NOTE_REPORT, /* it follows the receiver, and will accept nothing from an earlier leader */
    NOTE_PROPOSE,
    NOTE_ACCEPT,
    NOTE_DECIDE,
    NOTE_RESIGN, /* it takes no further part, but may have done */
    NOTE_LEAVE,  /* it has closed the group */
    NOTE_KIND_COUNT,
} note_kind;

/* The wire format. A report goes on with a value and the sender's suspects, and a proposal and a
 * decision with a value. */
typedef struct note_head {
    uint64_t group;
    uint64_t ballot; /* the leader's rank plus one, and below that its attempt; or 0 */
    uint32_t number;
    uint32_t figure;   /* the sender's own */
    uint16_t from, to; /* in the group */
    uint8_t kind;
    uint8_t has_figure;
    uint16_t unused;
} note_head;

_Static_assert(sizeof(note_head) == 32, "it has no padding, which would be sent unwritten");

/* A value is a figure, and then these sets, with a bit for each member. */
typedef enum value_set {
    SET_SURVIVORS,
    SET_SPARED, /* the rest that are in good health */
    SET_EXITED,
    SET_COUNT,
} value_set;

/* What this rank knows of a member. */
typedef struct delegate {
    bool is_out;     /* for good */
    bool has_exited; /* or left the group, so that it counts on neither side */
    bool is_spared;
    bool has_reported, has_accepted, was_doubted;
    uint32_t figure;
    int conflicts;
    uint8_t *suspects; /* as it has reported them; NULL for none that matter */
} delegate;

enum {
    ABSTENTIONS_MAX = 64
};

struct council {
    engine *core;
    list open, records; /* agreements that are held; and the latest that were released */
    int record_count;
    list standbys;
    uint64_t abstentions[ABSTENTIONS_MAX]; /* groups; a ring, since this must need no memory */
    size_t abstention_count;
};

struct agreement {
    council *home;
    list link;
    motion given;
    lookout watch;
    chore advance;
    int64_t waited_ns, unsent_ns;

    bool has_ended, has_left;
    fault failure; /* its status is PLAIT_OK if the accepted value is the result */

    int leader;
    bool has_news;      /* for the leader */
    const fault *cause; /* of the first loss of a member; or NULL */
    bool has_left_figure;
    uint32_t left_figure; /* the least of those that have left */

    uint64_t accepted_ballot;
    /* As the leader: the latest that any member has accepted from an earlier one, and its own. */
    uint64_t inherited_ballot, own_ballot;
    uint8_t *accepted, *inherited, *proposed, *draft; /* values */
    uint8_t *outgoing;                                /* room for a note */
    delegate delegates[];
};

static inline size_t set_bytes(int size)
{
    return ((size_t)size + 7) / 8;
}

static inline bool set_has(const uint8_t *set, int member)
{
    return set[member / 8] >> member % 8 & 1;
}

static inline void set_flip(uint8_t *set, int member)
{
    set[member / 8] ^= (uint8_t)(1 << member % 8);
}

static inline size_t value_bytes(int size)
{
    return sizeof(uint32_t) + SET_COUNT * set_bytes(size);
}

static inline uint8_t *value_set_of(const agreement *self, uint8_t *value, value_set which)
{
    return value + sizeof(uint32_t) + which * set_bytes(self->given.size);
}

/* ---- council.c ---- */
void agreement_send(agreement *self, int member, note_kind kind);

/* ---- agreement.c ---- */
void agreement_begin(agreement *self);
void agreement_stop(agreement *self);
void agreement_hear(agreement *self, const note_head *head, const uint8_t *body);
/* Of those in the set, or with NULL, of all that are not out. */
bool agreement_has_quorum(const agreement *self, const uint8_t *set);
void agreement_lack_quorum(agreement *self);
void agreement_conclude(agreement *self, const uint8_t *value);

/* ---- leader.c ---- */
void leader_hear_report(agreement *self, const note_head *head, const uint8_t *body);
void leader_advance(agreement *self);
/* Asks again all whose answers it lacks. */
void leader_remind(agreement *self);

#endif
