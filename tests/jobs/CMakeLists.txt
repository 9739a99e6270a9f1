add_library(test_jobs STATIC jobs.c usage.c)
target_link_libraries(test_jobs PUBLIC test_support PkgConfig::CMOCKA Threads::Threads m)
if(PLAIT_SANITIZE)
    target_compile_definitions(test_jobs PUBLIC SANITIZED=1)
else()
    target_compile_definitions(test_jobs PUBLIC SANITIZED=0)
endif()

foreach(name IN ITEMS arguments buffers faults groups hook hosts lifetime memory messages mismatch
                      numbers requests resources threads)
    plait_test(jobs_${name} SOURCES ${name}.c USES test_jobs plait)
endforeach()

plait_test(jobs_forks SOURCES forks.c USES test_jobs plait)
plait_test(jobs_joining SOURCES joining.c USES test_jobs plait)

# The linker can redirect only those calls that it links itself, hence the static library.
plait_test(jobs_allocations SOURCES allocations.c USES test_jobs plait_static)
target_link_options(test_jobs_allocations PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)

foreach(name IN ITEMS elastic shrink)
    plait_test(jobs_${name} SOURCES ${name}.c USES test_jobs plait)
endforeach()
