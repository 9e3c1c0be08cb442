pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${sources})
target_link_libraries(test_support PUBLIC subtx_journal PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# tests/LAYER/test_NAME.c becomes the program and the test LAYER_NAME.
foreach(layer journal recover engine)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/test_*.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test" ${layer} name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} test_support subtx_${layer})
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endforeach()
target_link_options(journal_history PRIVATE LINKER:--wrap=transaction_start)

# The tests that use journal/meddler.h.
add_library(test_meddler OBJECT journal/meddler.c)
target_link_libraries(test_meddler PUBLIC test_support)
foreach(call read lseek64 fcntl64 fallocate64 memfd_create waitpid llistxattr flistxattr fgetxattr
             fremovexattr name_to_handle_at openat64 statx readlinkat linkat unlinkat renameat2)
  target_link_options(test_meddler INTERFACE LINKER:--wrap=${call})
endforeach()
foreach(name baseline_upsets observe os swap)
  target_link_libraries(journal_${name} test_meddler)
endforeach()
target_link_options(journal_os PRIVATE LINKER:--wrap=getdents64)

# tests/e2e/test_NAME.py becomes the test e2e_NAME, which drives the built program. Python is
# looked up when it runs, since filesystems.sh runs it as a user who may not reach the builder's.
file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script ${scripts})
  get_filename_component(module ${script} NAME_WE)
  string(REGEX REPLACE "^test" e2e name ${module})
  add_test(NAME ${name} COMMAND python3 -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT SUBTX=${PROJECT_BINARY_DIR}/subtx)
endforeach()

foreach(suite tests/crash tests/memory fuzz)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${suite}/CMakeLists.txt)
    add_subdirectory(${PROJECT_SOURCE_DIR}/${suite} ${PROJECT_BINARY_DIR}/${suite})
  endif()
endforeach()
add_subdirectory(coverage)

# The program with one more verb, for e2e/test_verbs.py.
subtx_add_program(subtx_with_greet e2e/support/greet.c)

pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_executable(contained e2e/support/contained.c)
target_link_libraries(contained PkgConfig::SECCOMP)

# The sandbox's tests run again as in a container, where commands go to the mirror by themselves.
foreach(name allow_host caps draft_commands draft_edges exec exec_git exec_random exec_tools fence
             folder_renames merge_queue ok_exit reach secrets verify)
  add_test(NAME e2e_${name}_in_container COMMAND contained python3 -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(e2e_${name}_in_container PROPERTIES
                       ENVIRONMENT "SUBTX=${PROJECT_BINARY_DIR}/subtx;SUBTX_TEST_SANDBOX=mirror")
  if(NOT name MATCHES "^(exec|exec_git)$")
    set_tests_properties(e2e_${name}_in_container PROPERTIES LABELS repeat)
  endif()
endforeach()
