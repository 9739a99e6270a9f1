plait_test(member SOURCES member.c USES test_rig)
