foreach(name IN ITEMS fault list settings units)
    plait_test(base_${name} SOURCES ${name}.c USES plait_base)
endforeach()
target_compile_definitions(test_base_settings PRIVATE
    SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
