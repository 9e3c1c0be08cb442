file(GLOB sources CONFIGURE_DEPENDS rig/*.c)
add_library(crash_rig OBJECT ${sources})
target_link_libraries(crash_rig PUBLIC test_support subtx_recover)
target_compile_definitions(crash_rig PUBLIC PROGRAM="${PROJECT_BINARY_DIR}/subtx")
# The only seams, and they exist in these programs alone: see rig/identity.h and rig/site.h.
target_link_options(crash_rig PUBLIC LINKER:--wrap=tree_identify LINKER:--wrap=os_sync
                                     LINKER:--wrap=wave_sync_folders)

# test_NAME.c becomes the program and the test crash_NAME.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "^test" crash name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} crash_rig)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_dependencies(crash_program subtx)
# The longest start first, so that no core idles at the end.
set_tests_properties(crash_kill crash_power_cut PROPERTIES COST 100)
