add_library(test_trials STATIC trial.c values.c)
target_include_directories(test_trials PUBLIC ..)
target_link_libraries(test_trials PUBLIC plait_group)

add_library(test_rig STATIC rig.c)
target_link_libraries(test_rig PUBLIC test_trials plait_sim PkgConfig::CMOCKA)

add_library(test_player STATIC player.c)
target_link_libraries(test_player PUBLIC test_trials test_support plait_api)

plait_test(engine_property SOURCES property.c USES test_rig)
target_link_options(test_engine_property PRIVATE LINKER:--wrap=calloc,--wrap=aligned_alloc)
plait_test(engine_faults SOURCES faults.c USES test_rig plait_api)
plait_test(engine_classes SOURCES classes.c USES test_rig)
plait_test(engine_layout SOURCES layout.c USES test_rig)
plait_test(engine_bits SOURCES bits.c USES test_rig)
plait_test(engine_processes SOURCES processes.c USES test_player)
