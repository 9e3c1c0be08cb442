# Always compiled, so that the linter knows its flags, but linked only on request.
add_library(coverage_tally OBJECT tally.c)
target_compile_definitions(coverage_tally PRIVATE TALLIES="${PROJECT_BINARY_DIR}/tallies")

option(SUBTX_COVERAGE "Count the branches that are taken (see tests/coverage.sh)" OFF)
if(NOT SUBTX_COVERAGE)
  set_target_properties(coverage_tally PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

foreach(layer journal recover engine command_line)
  target_compile_options(subtx_${layer} PRIVATE --coverage -fdata-sections -fprofile-update=atomic)
endforeach()
add_dependencies(subtx_journal coverage_tally)
target_link_libraries(subtx_journal INTERFACE $<TARGET_OBJECTS:coverage_tally>)
target_link_options(subtx_journal INTERFACE --coverage LINKER:--wrap=__gcov_exit
                    LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/counters.ld)
# The shared library keeps gcov's own way of writing its counts.
target_link_options(subtx_shared PRIVATE --coverage)
