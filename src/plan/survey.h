/* Describes any algorithm on a fabric, by building all ranks' schedules and following them. */
#ifndef PLAIT_PLAN_SURVEY_H
#define PLAIT_PLAN_SURVEY_H

#include "plan/placement.h"

/* As a recipe's describe. Time and memory grow with the steps of all ranks together. */
plait_status survey_describe(const placement *where, plan_key key, profile *out,
                             double *arc_seconds, fault *why);

#endif
