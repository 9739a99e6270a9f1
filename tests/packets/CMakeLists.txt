foreach(name IN ITEMS forms transport workloads)
    plait_test(packets_${name} SOURCES ${name}.c bed.c USES plait_sim)
endforeach()
plait_test(packets_parts SOURCES parts.c USES plait_sim)
plait_test(packets_policy SOURCES policy.c USES plait_sim)

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME packets_command
         COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py)
set_tests_properties(packets_command PROPERTIES TIMEOUT 300 ENVIRONMENT
    "TEST_PROGRAM=$<TARGET_FILE:plait_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
