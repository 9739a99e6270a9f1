# libplait-mpi.so, and a build of the layer behind it for each MPI that is installed.
#
# None of them links an MPI. A build uses the one that the process has loaded, under whatever name.

file(GLOB front_sources CONFIGURE_DEPENDS front/*.c)
file(GLOB layer_sources CONFIGURE_DEPENDS layer/*.c)

# Adds NAME to builds if pkg-config finds the packages. The front has each build's sonames.
function(plait_mpi_build name)
    pkg_check_modules(MPI_${name} QUIET ${ARGN})
    if(NOT MPI_${name}_FOUND)
        return()
    endif()
    add_library(plait-mpi-${name} MODULE ${layer_sources})
    target_include_directories(plait-mpi-${name} SYSTEM PRIVATE ${MPI_${name}_INCLUDE_DIRS})
    target_link_libraries(plait-mpi-${name} PRIVATE plait Threads::Threads)
    set_target_properties(plait-mpi-${name} PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS plait-mpi-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR})
    set(builds ${builds} plait-mpi-${name} PARENT_SCOPE)
endfunction()

set(builds)
plait_mpi_build(openmpi ompi-c>=3 ompi-c<6)
plait_mpi_build(mpich mpich>=3.1)

if(builds)
    add_library(plait-mpi MODULE ${front_sources})
    target_link_libraries(plait-mpi PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
    add_dependencies(plait-mpi ${builds})
    install(TARGETS plait-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
elseif(NOT PLAIT_MPI STREQUAL AUTO)
    message(FATAL_ERROR "PLAIT_MPI is ${PLAIT_MPI}, but pkg-config finds neither ompi-c nor mpich")
endif()
