if(PLAIT_EXAMPLES)
    plait_test(example_dataset SOURCES test_dataset.c USES train_parts)
endif()
