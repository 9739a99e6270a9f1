plait_test(plan_matrix SOURCES matrix.c fixture.c USES plait_plan)
