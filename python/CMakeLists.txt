# What the wheel holds beside the Python package. A wheel can have no links, so each library goes in
# once, under the name by which it is loaded.
set(into_wheel COMPONENT wheel EXCLUDE_FROM_ALL)

set_target_properties(plait PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
set_target_properties(plait_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
install(PROGRAMS $<TARGET_FILE:plait> DESTINATION plait/lib RENAME libplait.so.0 ${into_wheel})
install(PROGRAMS $<TARGET_FILE:plait_cli> DESTINATION plait/bin ${into_wheel})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/plait DESTINATION plait/include ${into_wheel})

# Bundles the shared library that pkg-config has found, with its licence if that is in a usual place.
function(plait_bundle library package)
    get_filename_component(file ${library} REALPATH)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers)
    if(NOT headers MATCHES "SONAME +([^\n]+)")
        return() # it is static, and linked in
    endif()
    install(PROGRAMS ${file} DESTINATION plait/lib RENAME ${CMAKE_MATCH_1} ${into_wheel})

    file(GLOB notices /usr/share/doc/${package}*/copyright /usr/share/licenses/${package}*/*)
    if(notices)
        list(GET notices 0 notice)
        get_filename_component(notice ${notice} REALPATH)
        install(FILES ${notice} DESTINATION plait/lib RENAME ${package}.licence ${into_wheel})
    else()
        message(WARNING "The licence of ${package} was not found; add it before sharing the wheel")
    endif()
endfunction()

list(GET SODIUM_LINK_LIBRARIES 0 sodium)
list(GET YAML_LINK_LIBRARIES 0 yaml)
plait_bundle(${sodium} libsodium)
plait_bundle(${yaml} libyaml)
