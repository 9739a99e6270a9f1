/* Elastic mode: a group's collectives end alike on all ranks that survive them.
 *
 * A rank that has a call's result is prepared, and enters a barrier. When that ends, all are, and
 * the call succeeds. If anything fails first, a rank that is not prepared knows that the call has
 * succeeded nowhere. The others have the survivors agree on the least that all have prepared.
 *
 * The group owns its ledger, and whoever may call the engine may call it. */
#ifndef PLAIT_GROUP_LEDGER_H
#define PLAIT_GROUP_LEDGER_H

#include "group/request.h"

/* The group must stay in place until the ledger is freed. */
plait_status ledger_create(group *owner, ledger **out, fault *why);
/* Fails all calls at once, after the group's scope has ended. */
void ledger_end(ledger *self, const fault *why);
/* After that. */
void ledger_free(ledger *self);

/* Before the request is posted. The ledger ends it, some time after ledger_review. */
plait_status ledger_enter(ledger *self, struct request *added, const call *given,
                          const checked_call *checked, fault *why);
/* A request's operation has ended. It does not call the engine. */
void ledger_review(ledger *self);
bool ledger_is_empty(const ledger *self);
/* After a failure: fails all calls at once. If the survivors were to agree on one, this rank is no
 * longer among them. */
void ledger_give_up(ledger *self, const fault *why);

#endif
