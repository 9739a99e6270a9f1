pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# plait_test(NAME SOURCES files USES libraries) builds the cmocka program test_NAME, and has CTest
# run it.
function(plait_test name)
    cmake_parse_arguments(test "" "" "SOURCES;USES" ${ARGN})
    add_executable(test_${name} ${test_SOURCES})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE ${test_USES} PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file IN LISTS folders)
    get_filename_component(folder ${file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
