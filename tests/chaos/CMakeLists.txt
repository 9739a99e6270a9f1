add_library(test_chaos_parts OBJECT actor.c judge.c main.c memory.c tallies.c weather.c
    feeds.c pool.c recovery.c rival.c sums.c tap.c trespass.c upsets.c warden.c)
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
string(COMPARE NOTEQUAL "${PLAIT_SANITIZE}" "" is_sanitized)
target_compile_definitions(test_chaos_parts PRIVATE SEED_COUNT=${seed_count} SANITIZED=${is_sanitized})

add_executable(test_chaos)
target_link_libraries(test_chaos PRIVATE test_chaos_parts)
add_test(NAME chaos COMMAND test_chaos)
set_tests_properties(chaos PROPERTIES ENVIRONMENT "ASAN_OPTIONS=abort_on_error=1;UBSAN_OPTIONS=abort_on_error=1")

# plant_bug(NAME FILE OLD NEW VERDICT) builds the simulation with a copy of a source file in which OLD
# reads NEW, and has CTest expect it to fail with that verdict.
function(plant_bug name file old new verdict)
    set(source ${PROJECT_SOURCE_DIR}/src/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} sound)
    string(REPLACE "${old}" "${new}" broken "${sound}")
    if(broken STREQUAL sound)
        message(FATAL_ERROR "The bug ${name} no longer fits src/${file}")
    endif()
    file(CONFIGURE OUTPUT ${name}.c CONTENT "${broken}" @ONLY)
    add_executable(test_chaos_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    target_compile_options(test_chaos_${name} PRIVATE -w)
    target_link_libraries(test_chaos_${name} PRIVATE test_chaos_parts)
    add_test(NAME chaos_${name} COMMAND test_chaos_${name} 1 1000)
    set_tests_properties(chaos_${name} PROPERTIES PASS_REGULAR_EXPRESSION "fails: ${verdict}")
endfunction()

if(NOT PLAIT_SANITIZE)
    plant_bug(summing_twice engine/step.c "in->states[receive->feeds]++;" "" "a wrong result")
    plant_bug(committing_early group/ledger.c
              "!each->has_voted || !each->vote.done || each->vote.status != PLAIT_OK"
              "!each->has_voted || !each->vote.done" "disagreement")
    plant_bug(keeping_no_input group/ledger.c "backup_restore(done->input);" ";" "a spoilt input")
    plant_bug(winning_all_ties member/quorum.c " && self->has_lowest" "" "disagreement")
    plant_bug(ignoring_old_ballots member/leader.c "ballot > self->inherited_ballot" "false" "disagreement")
    plant_bug(replanning_at_once group/course.c "self->first += self->marks[health_mark_count(known)];"
              "self->first = scope_hold(home);" "a needless error")
    plant_bug(losing_lost_frames engine/outbound.c "to->lost_count++;" "" "a hang")
    plant_bug(leaking_views group/course.c "remnant_release(self->view);" "" "a leak")
    plant_bug(summing_sums_again pool/client/mandate.c "load->source, most," "load->source, least,"
              "a wrong result")
    plant_bug(taking_repeats pool/aggregator/slots.c "self->owner->repeats++;\n        return NULL;" ";"
              "(a wrong result|a needless break|a breach)")
    plant_bug(summing_old_slots pool/aggregator/slots.c "head->length == form.length &&" "" "a breach")
    plant_bug(booking_too_soon pool/controller/moves.c " || !is_within(at, at->promised)" "" "a breach")
endif()
