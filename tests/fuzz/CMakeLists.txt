if(NOT PLAIT_FUZZ)
    return()
endif()

add_custom_target(fuzzers)

# plait_fuzz(NAME RUNS LIBRARIES...) builds fuzz_NAME. CTest gives it a seed and a number of runs,
# not a time, so that a slow machine tries as many inputs as a fast one.
function(plait_fuzz name runs)
    add_executable(fuzz_${name} ${name}.c)
    target_include_directories(fuzz_${name} PRIVATE ..)
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -max_len=1024
             ${${name}_options})
    set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300)
endfunction()

plait_fuzz(frame 100000 plait_group)
plait_fuzz(notes 20000 plait_record)
plait_fuzz(handshake 100000 plait_io)
plait_fuzz(roster 100000 plait_io)
plait_fuzz(fabric 30000 plait_fabric)
plait_fuzz(aggregator 20000 plait_pool)
target_sources(fuzz_aggregator PRIVATE ../pool/aggregator_rig.c)
# Its scripts are of no use until they are long.
set(controller_options -len_control=0)
plait_fuzz(controller 1000 plait_pool)
target_link_options(fuzz_controller PRIVATE LINKER:--wrap=allocate)
target_sources(fuzz_controller PRIVATE ../pool/controller_rig.c ../pool/controller_mocks.c)
plait_fuzz(tenants 10000 plait_pool_cli)
plait_fuzz(trace 1500 plait_report)
