foreach(name IN ITEMS graph generators file routes grid)
    plait_test(fabric_${name} SOURCES ${name}.c samples.c USES plait_fabric)
endforeach()
target_compile_definitions(test_fabric_file PRIVATE
    STORED_FILE="${CMAKE_CURRENT_SOURCE_DIR}/files/version-1.yaml"
    FABRICS_PAGE="${PROJECT_SOURCE_DIR}/docs/fabrics.md")
