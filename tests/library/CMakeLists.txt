# Before the test helpers, so that every subtx_* function comes from the shared library.
add_executable(library_embedder test_embedder.c)
target_link_libraries(library_embedder subtx_shared test_support)
add_test(NAME library_embedder COMMAND library_embedder)

# The same program as it would be built against the first release, whose headers are never edited.
add_executable(library_first_release test_embedder.c)
target_include_directories(library_first_release BEFORE PRIVATE ../fixtures/headers-0.1.0)
target_link_libraries(library_first_release subtx_shared test_support)
add_test(NAME library_first_release COMMAND library_first_release)

# So that clang-tidy and editors know its flags. The tests build it against the installed library.
add_executable(library_example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/docs/example/example.c)
target_link_libraries(library_example subtx_shared)
