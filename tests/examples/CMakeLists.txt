if(PLAIT_EXAMPLES)
    plait_test(example_dataset SOURCES test_dataset.c USES train_parts)

    find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
    add_test(NAME example_elastic
             COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_elastic.py)
    set_tests_properties(example_elastic PROPERTIES TIMEOUT 600 ENVIRONMENT
        "TEST_TRAINER=$<TARGET_FILE:train>")
endif()
