/* Copies of the inputs that calls in place write over, for when those fail. One thread at a
 * time may use a list of spares and its backups. */
#ifndef PLAIT_GROUP_BACKUP_H
#define PLAIT_GROUP_BACKUP_H

#include "base/list.h"
#include "group/call.h"

typedef struct backup backup;

/* Gives NULL if the call leaves its input alone. The spares are a list that the caller keeps, so
 * that a steady stream of calls allocates nothing. The checked call's room must outlive it. */
plait_status backup_make(list *spares, const call *given, const checked_call *checked, backup **out,
                         fault *why);
/* Both take NULL. */
void backup_restore(backup *self);
void backup_retire(list *spares, backup *self);

void backups_free(list *spares);

#endif
