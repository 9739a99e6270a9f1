if(PLAIT_EXAMPLES)
    plait_test(example_dataset SOURCES test_dataset.c USES train_parts)

    find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
    foreach(name elastic sync)
        add_test(NAME example_${name}
                 COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
        set_tests_properties(example_${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
            "TEST_TRAINER=$<TARGET_FILE:train>")
    endforeach()
endif()
