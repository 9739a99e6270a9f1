add_library(test_chaos_parts OBJECT actor.c judge.c main.c memory.c weather.c)
target_link_libraries(test_chaos_parts PUBLIC test_rig)
target_link_options(test_chaos_parts INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=realloc,--wrap=reallocarray
    LINKER:--wrap=strdup,--wrap=free)
# It has one thread, so TSan has nothing to find.
if(PLAIT_SANITIZE STREQUAL "thread")
    set(seed_count 100)
else()
    set(seed_count 1000)
endif()
target_compile_definitions(test_chaos_parts PRIVATE SEED_COUNT=${seed_count}
                           SANITIZED=$<BOOL:${PLAIT_SANITIZE}>)

add_executable(test_chaos)
target_link_libraries(test_chaos PRIVATE test_chaos_parts)
add_test(NAME chaos COMMAND test_chaos)
set_tests_properties(chaos PROPERTIES ENVIRONMENT "ASAN_OPTIONS=abort_on_error=1;UBSAN_OPTIONS=abort_on_error=1")
