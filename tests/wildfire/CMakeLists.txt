plait_test(wildfire_property SOURCES property.c camp.c USES test_rig m)
plait_test(wildfire_jobs SOURCES jobs.c USES test_jobs plait)
