plait_test(reduce_rules SOURCES test_rules.c USES plait_reduce m)
plait_test(reduce_kernels SOURCES test_kernels.c compare.c USES plait_reduce Threads::Threads m)

# scripts/test-neon compares this program's digests with those of the same program on arm64.
add_executable(compare_kernels compare_main.c compare.c)
target_include_directories(compare_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(compare_kernels PRIVATE plait_reduce m)
