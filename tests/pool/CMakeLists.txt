# The pool's parts one by one, and then together.

plait_test(pool_split SOURCES split.c USES plait_pool)
plait_test(pool_jobs SOURCES jobs.c USES test_jobs plait)
target_compile_definitions(test_pool_jobs PRIVATE PROGRAM="$<TARGET_FILE:plait_cli>")
add_dependencies(test_pool_jobs plait_cli)
plait_test(pool_aggregator USES plait_io
           SOURCES aggregator_checks.c aggregator_rig.c aggregator_sums.c aggregator_bookings.c
                   switchboard.c lender.c flood.c ${PROJECT_SOURCE_DIR}/bench/aggregator_stage.c)
target_include_directories(test_pool_aggregator PRIVATE ${PROJECT_SOURCE_DIR}/bench)
string(LENGTH "${PLAIT_SANITIZE}" sanitizers_length)
target_compile_definitions(test_pool_aggregator PRIVATE TEST_PROGRAM="$<TARGET_FILE:plait_cli>"
                           SANITIZED=$<BOOL:${sanitizers_length}>)
add_dependencies(test_pool_aggregator plait_cli)
pkg_check_modules(CLP REQUIRED IMPORTED_TARGET clp)
plait_test(pool_allocate SOURCES allocate.c allocate_case.c allocate_exact.c
           USES plait_pool PkgConfig::CLP)

plait_test(pool_controller USES plait_pool_cli
           SOURCES controller_checks.c controller_rig.c controller_mocks.c controller_leases.c
                   controller_guards.c controller_flood.c tenants.c)
target_link_options(test_pool_controller PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=allocate)
target_compile_definitions(test_pool_controller PRIVATE TEST_PROGRAM="$<TARGET_FILE:plait_cli>"
                           FILES="${CMAKE_CURRENT_SOURCE_DIR}/files"
                           SANITIZED=$<BOOL:${sanitizers_length}>)
add_dependencies(test_pool_controller plait_cli)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME pool_commands COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)
set_tests_properties(pool_commands PROPERTIES TIMEOUT 300 ENVIRONMENT
    "TEST_PROGRAM=$<TARGET_FILE:plait_cli>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
