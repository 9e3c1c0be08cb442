# The linker sends this program's allocations, and no other's, through allocator.c.
add_executable(memory_failures test_failures.c allocator.c)
target_link_libraries(memory_failures test_support subtx_recover)
foreach(function malloc calloc realloc strdup realpath free
                 arena_alloc arena_bytes arena_text arena_format list_add)
  target_link_options(memory_failures PRIVATE LINKER:--wrap=${function})
endforeach()
add_test(NAME memory_failures COMMAND memory_failures)

# The program in which one chosen call fails, for e2e/test_failing_calls.py.
subtx_add_program(subtx_failing)
target_sources(subtx_failing PRIVATE failing.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS failing.c)
file(READ failing.c text)
string(REGEX MATCHALL "[ \n]WRAP[A-Z_]*\\([a-z0-9_]+" wrapped "${text}")
list(TRANSFORM wrapped REPLACE "^.*\\(" "")
list(REMOVE_ITEM wrapped name)
foreach(function ${wrapped} arena_format os_rename mounts_differ kill)
  target_link_options(subtx_failing PRIVATE LINKER:--wrap=${function})
endforeach()
