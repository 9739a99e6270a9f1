add_library(plait_cli_base STATIC cli.c options.c text.c)
target_link_libraries(plait_cli_base PUBLIC plait_base)

file(GLOB sources CONFIGURE_DEPENDS launch/*.c)
add_library(plait_launch STATIC ${sources})
target_link_libraries(plait_launch PUBLIC plait_cli_base PkgConfig::SODIUM Threads::Threads util)

# Apart from the program, so that bench/ can build the same harness over MPI.
file(GLOB sources CONFIGURE_DEPENDS harness/*.c)
add_library(plait_harness STATIC ${sources})
target_link_libraries(plait_harness PUBLIC plait_cli_base plait_reduce)

file(GLOB sources CONFIGURE_DEPENDS lab/*.c)
add_library(plait_lab STATIC ${sources})
target_link_libraries(plait_lab PUBLIC plait_launch plait_pool)

file(GLOB sources CONFIGURE_DEPENDS scenario/*.c)
add_library(plait_scenario STATIC ${sources})
target_link_libraries(plait_scenario PUBLIC plait_cli_base plait_sim)

file(GLOB sources CONFIGURE_DEPENDS moe/*.c)
add_library(plait_moe STATIC ${sources})
target_link_libraries(plait_moe PUBLIC plait_cli_base plait_api m)

file(GLOB sources CONFIGURE_DEPENDS endure/*.c)
add_library(plait_endure STATIC ${sources})
target_link_libraries(plait_endure PUBLIC plait_cli_base plait_api)

file(GLOB sources CONFIGURE_DEPENDS daemon/*.c)
add_library(plait_daemon STATIC ${sources})
target_link_libraries(plait_daemon PUBLIC plait_cli_base plait_io)

file(GLOB sources CONFIGURE_DEPENDS pool/*.c)
add_library(plait_pool_cli STATIC ${sources})
target_link_libraries(plait_pool_cli PUBLIC plait_cli_base plait_io)

file(GLOB sources CONFIGURE_DEPENDS report/*.c)
add_library(plait_report STATIC ${sources})
target_link_libraries(plait_report PUBLIC plait_cli_base plait_record m)

file(GLOB sources CONFIGURE_DEPENDS doctor/*.c)
add_library(plait_doctor STATIC ${sources})
target_link_libraries(plait_doctor PUBLIC plait_pool_cli)

add_executable(plait_cli main.c aggregator.c doctor.c plan.c pool.c sim.c bench.c lab.c probe.c
               report.c run.c)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_link_libraries(plait_cli PRIVATE plait_api plait_scenario plait_lab plait_launch plait_harness
                      plait_moe plait_endure plait_daemon plait_pool_cli plait_doctor plait_report)
plait_mostly_waits(plait_cli plait_launch plait_lab plait_scenario plait_daemon plait_pool_cli
                   plait_doctor plait_report)
install(TARGETS plait_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
