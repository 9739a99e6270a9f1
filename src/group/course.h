/* The fabric on which a group plans, and how that changes when links fail or return.
 *
 * On any news, each member stops starting collectives, and all take the greatest of what they know
 * and of how far they have got, in an all-reduce of their own. From that call on they plan anew.
 * While there is no news it costs nothing. The group owns it, and whoever may call the engine may
 * call it. */
#ifndef PLAIT_GROUP_COURSE_H
#define PLAIT_GROUP_COURSE_H

#include "group/group.h"

/* For a group on several hosts of a fabric. It must stay in place until the course is freed. */
plait_status course_create(group *owner, course **out, fault *why);
void course_end(course *self, const fault *why);
/* After that. */
void course_free(course *self);

/* The plans for the collective of that number, which is the next to be posted, or is being planned
 * again. */
plait_status course_plans(course *self, uint32_t sequence, plans **out, fault *why);
/* After a collective has been posted: sees to it that it is not held for ever. */
void course_check(course *self);

#endif
