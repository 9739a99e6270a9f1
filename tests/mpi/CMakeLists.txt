if(NOT TARGET plait-mpi-openmpi OR NOT TARGET plait-mpi-mpich)
    message(WARNING "The MPI layer is not tested: that needs PLAIT_MPI, Open MPI and MPICH")
    return()
endif()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB program_sources CONFIGURE_DEPENDS program/*.c)

function(plait_mpi_program name package)
    pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${package})
    add_executable(${name} ${program_sources})
    target_link_libraries(${name} PRIVATE PkgConfig::${name} Threads::Threads)
    add_dependencies(${name} plait-mpi)
endfunction()

plait_mpi_program(program_openmpi ompi-c)
plait_mpi_program(program_mpich mpich)

add_library(stub_mpi SHARED stub.c)
add_executable(program_stub stub.c)
target_compile_definitions(program_stub PRIVATE STUB_USER)
target_link_libraries(program_stub PRIVATE stub_mpi)

# MPICH's ranks spin while they wait, so the test wants both cores.
add_test(NAME mpi_preload COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_preload.py)
set(variables TEST_BUILD=${PROJECT_BINARY_DIR} TEST_SANITIZE=${PLAIT_SANITIZE}
    TEST_PROGRAM=$<TARGET_FILE:plait_cli>
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/lab)
set_tests_properties(mpi_preload PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT "${variables}")
