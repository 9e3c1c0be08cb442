file(GLOB sources CONFIGURE_DEPENDS rig/*.c)
add_library(crash_rig OBJECT ${sources})
target_link_libraries(crash_rig PUBLIC test_support subtx_recover)
target_compile_definitions(crash_rig PUBLIC PROGRAM="${PROJECT_BINARY_DIR}/subtx")
# The only seams, and they exist in these programs alone: see identity.h, site.h and disk.h in rig/.
target_link_options(crash_rig PUBLIC LINKER:--wrap=tree_identify LINKER:--wrap=os_sync
                                     LINKER:--wrap=wave_sync_folders
                                     LINKER:--wrap=os_rename LINKER:--wrap=os_link)

# test_NAME.c becomes the program and the test crash_NAME.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "^test" crash name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} crash_rig)
  if(NOT name STREQUAL crash_workloads)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()
# The longest suite of a full run is in shards, which run side by side.
set(shards 8)
foreach(shard RANGE 1 ${shards})
  add_test(NAME crash_workloads_${shard} COMMAND crash_workloads ${shard}/${shards})
endforeach()
# The same suites on file systems that offer less: see rig/disk.h.
foreach(run kill:bindfs failing_calls:bindfs other_writers:bindfs other_writers:no_exchange
            power_cut:no_flags power_cut:no_exchange)
  string(REPLACE ":" ";" run ${run})
  list(GET run 0 suite)
  list(GET run 1 disk)
  add_test(NAME crash_${suite}_${disk} COMMAND crash_${suite})
  set_tests_properties(crash_${suite}_${disk} PROPERTIES ENVIRONMENT SUBTX_TEST_DISK=${disk}
                                                         SKIP_RETURN_CODE 77 LABELS repeat)
endforeach()
set_tests_properties(crash_swap PROPERTIES SKIP_RETURN_CODE 77)
add_dependencies(crash_program subtx)
# The longest start first, so that no core idles at the end.
set_tests_properties(crash_kill crash_power_cut PROPERTIES COST 100)
