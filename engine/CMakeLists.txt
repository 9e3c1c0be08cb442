pkg_check_modules(ENGINE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libcjson libpcre2-8 libseccomp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.c)
list(REMOVE_ITEM sources ${program_sources})

add_library(subtx_engine STATIC ${sources})
target_include_directories(subtx_engine PUBLIC include)
target_link_libraries(subtx_engine PUBLIC subtx_recover PkgConfig::ENGINE_LIBRARIES)
subtx_load_on_first_use(subtx_engine CURL libcurl)
subtx_load_on_first_use(subtx_engine MICROHTTPD libmicrohttpd)

# Builds a file's text into the engine, as the string `name`.
function(subtx_embed name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes ${hex})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  file(GENERATE OUTPUT ${source} CONTENT "const char ${name}[] = {${bytes} 0};\n")
  target_sources(subtx_engine PRIVATE ${source})
endfunction()

subtx_embed(setup_skill ${PROJECT_SOURCE_DIR}/docs/skills/subtx/SKILL.md)
subtx_embed(setup_plugin ${CMAKE_CURRENT_SOURCE_DIR}/setup/opencode.js)

# A file NAME.c defines verb_NAME, and that alone puts it in the table, which joins the target.
function(subtx_add_table target table)
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME_WE)
    string(APPEND declarations "extern const struct verb verb_${name};\n")
    string(APPEND addresses "&verb_${name}, ")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}_${table}.c)
  configure_file(${PROJECT_SOURCE_DIR}/engine/verbs/common/table.c.in ${source} @ONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()

# Any further arguments are files with more verbs, for a test.
function(subtx_add_program target)
  file(GLOB verbs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/verbs/*.c)
  file(GLOB commands CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/cli/commands/*.c)
  add_executable(${target} ${ARGN})
  subtx_add_table(${target} verb_table ${verbs} ${ARGN})
  subtx_add_table(${target} command_table ${verbs} ${commands} ${ARGN})
  target_link_libraries(${target} PRIVATE subtx_command_line subtx_engine)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

file(GLOB verbs CONFIGURE_DEPENDS verbs/*.c)
subtx_add_table(subtx_engine verb_table ${verbs})
add_library(subtx_command_line OBJECT ${program_sources})
target_link_libraries(subtx_command_line PRIVATE subtx_engine)
subtx_add_program(subtx)
add_custom_command(TARGET subtx PRE_LINK
                   COMMAND sh ${PROJECT_SOURCE_DIR}/tests/symbols.sh ${CMAKE_NM}
                           $<TARGET_FILE:subtx_journal> $<TARGET_FILE:subtx_recover>
                           $<TARGET_FILE:subtx_engine> $<TARGET_OBJECTS:subtx_command_line>
                   COMMAND_EXPAND_LISTS VERBATIM)
