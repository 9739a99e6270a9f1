add_library(test_support STATIC hosts.c ranks.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC plait_base)
