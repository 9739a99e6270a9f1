# plait_layer(NAME [USES layers and libraries] [WITHOUT files]) makes plait_NAME, a static library of
# the C files in that folder. Tests and the program link these, to reach what libplait hides.
function(plait_layer name)
    cmake_parse_arguments(layer "" "" "USES;WITHOUT" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.c)
    list(REMOVE_ITEM sources "" ${layer_WITHOUT})
    if(NOT sources)
        add_library(plait_${name} INTERFACE)
        return()
    endif()
    add_library(plait_${name} STATIC ${sources})
    target_include_directories(plait_${name} PUBLIC . ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(plait_${name} PUBLIC ${layer_USES})
endfunction()

plait_layer(base)
plait_layer(reduce USES plait_base m)
plait_layer(plan USES plait_base m)
plait_layer(io USES plait_base PkgConfig::SODIUM Threads::Threads)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cli/CMakeLists.txt)
    add_subdirectory(cli)
endif()
