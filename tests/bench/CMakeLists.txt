add_executable(bench_driver driver.c)
target_link_libraries(bench_driver subtx_engine)

if(SUBTX_TESTS AND NOT SUBTX_SANITIZE)
  # That each kind of side still runs and does its work; `exec` needs a sandbox, so not that.
  add_test(NAME bench_quick
           COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bench.py --build ${PROJECT_BINARY_DIR}
                   --quick git-small git-tuned edit apply steps big-file recover)
else()
  set_target_properties(bench_driver PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
