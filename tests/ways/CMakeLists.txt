add_library(test_wiring STATIC aboard.c requests.c wiring.c)
target_link_libraries(test_wiring PUBLIC test_jobs plait_api)

foreach(name IN ITEMS breaks leaving outages paths relays)
    plait_test(ways_${name} SOURCES ${name}.c USES test_wiring)
endforeach()
plait_test(ways_trials SOURCES trials.c USES test_wiring test_player)
plait_test(ways_damper SOURCES damper.c USES plait_io)
plait_test(ways_verdicts SOURCES verdicts.c USES plait_io)
