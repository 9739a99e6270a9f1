find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# Has CTest run the unittest program test_NAME.py.
function(plait_cli_test name)
    add_test(NAME cli_${name}
             COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(cli_${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
        "TEST_PROGRAM=$<TARGET_FILE:plait_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")
endfunction()

plait_test(cli_harness SOURCES test_harness.c USES plait_harness)
plait_test(cli_ramp SOURCES test_ramp.c USES plait_endure)
plait_cli_test(run)
plait_cli_test(events)
plait_cli_test(compare)
plait_cli_test(results)
plait_cli_test(experiments)
plait_cli_test(bench)
plait_cli_test(endure)
plait_cli_test(plan)
plait_cli_test(pooling)
plait_cli_test(manual)
