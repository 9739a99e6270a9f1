add_library(test_mesh STATIC mesh.c)
target_link_libraries(test_mesh PUBLIC test_support plait_io)

foreach(name IN ITEMS connector networks rendezvous store)
    plait_test(join_${name} SOURCES ${name}.c USES test_mesh)
endforeach()
foreach(name IN ITEMS handshake launch roster)
    plait_test(join_${name} SOURCES ${name}.c USES plait_io)
endforeach()
