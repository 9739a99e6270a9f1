find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

plait_test(discover_infer SOURCES infer.c USES plait_fabric)
plait_test(discover_planning SOURCES planning.c USES plait_io)
plait_test(discover_jobs SOURCES jobs.c USES test_support plait_io)
plait_test(discover_starts SOURCES starts.c USES test_wiring)

add_test(NAME discover_probe
         COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_probe.py -v)
set(helpers ${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/lab)
set_tests_properties(discover_probe PROPERTIES TIMEOUT 300 ENVIRONMENT
    "TEST_PROGRAM=$<TARGET_FILE:plait_cli>;PYTHONPATH=${helpers}")
