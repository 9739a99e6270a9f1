add_library(plait_cli_base STATIC cli.c)
target_link_libraries(plait_cli_base PUBLIC plait_base)

file(GLOB sources CONFIGURE_DEPENDS launch/*.c)
add_library(plait_launch STATIC ${sources})
target_link_libraries(plait_launch PUBLIC plait_cli_base PkgConfig::SODIUM Threads::Threads util)

# Apart from the program, so that bench/ can build the same harness over MPI.
file(GLOB sources CONFIGURE_DEPENDS harness/*.c)
add_library(plait_harness STATIC ${sources})
target_link_libraries(plait_harness PUBLIC plait_cli_base plait_reduce)

add_executable(plait_cli main.c run.c)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_link_libraries(plait_cli PRIVATE plait_launch plait_harness)
if(TARGET plait_api)
    target_sources(plait_cli PRIVATE bench.c)
    target_link_libraries(plait_cli PRIVATE plait_api)
else()
    target_compile_definitions(plait_cli PRIVATE PLAIT_WITHOUT_API)
endif()
install(TARGETS plait_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
