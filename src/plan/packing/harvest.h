/* Turns the search's trees into a forest. */
#ifndef PLAIT_PLAN_HARVEST_H
#define PLAIT_PLAN_HARVEST_H

#include "plan/packing/search.h"

/* NULL if memory runs out. */
forest *harvest(search *from, double bound_s);

#endif
