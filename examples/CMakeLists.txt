find_package(ZLIB REQUIRED)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE plait::plait)

# The parts of the trainer that need no ranks, which the tests link too.
add_library(train_parts STATIC dataset.c model.c)
target_include_directories(train_parts PUBLIC .)
target_link_libraries(train_parts PUBLIC PkgConfig::OPENBLAS ZLIB::ZLIB m)
# These let gcc vectorize the model's plain loops. They change no result.
target_compile_options(train_parts PRIVATE -O3 -fno-trapping-math)

add_executable(train train.c team.c options.c pace.c history.c sync_allreduce.c sync_server.c
    sync_periodic.c sync_wildfire.c)
target_link_libraries(train PRIVATE train_parts plait::plait)
