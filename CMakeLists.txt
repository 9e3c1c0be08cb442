cmake_minimum_required(VERSION 3.22)

file(STRINGS journal/include/subtx/journal.h version REGEX "^#define SUBTX_VERSION_")
list(TRANSFORM version REPLACE "^.* " "")
list(JOIN version . version)
project(subtx VERSION ${version} LANGUAGES C
        DESCRIPTION "Crash-safe transactional sandbox for sub-agents")

option(SUBTX_WERROR "Treat compiler warnings as errors" OFF)
option(SUBTX_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SUBTX_TESTS "Build the tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Assertions guard the journal's invariants, so optimised builds keep them.
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 SUBTX_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wno-overlength-strings -fstack-protector-strong)
add_link_options(LINKER:--as-needed LINKER:-z,relro LINKER:-z,now)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Messages are cut to fit their buffers on purpose.
  add_compile_options(-Wno-format-truncation)
endif()
if(SUBTX_WERROR)
  add_compile_options(-Werror)
endif()
if(SUBTX_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # Relocating the sanitizers' tables would take a third of each process's start.
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -no-pie")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Compiles `target` against a library that it loads on first use (journal/os/library.h), and
# defines SUBTX_<name>_SONAME for it.
function(subtx_load_on_first_use target name module)
  pkg_check_modules(${name} REQUIRED ${module})
  list(GET ${name}_LINK_LIBRARIES 0 library)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers)
  if(NOT headers MATCHES "SONAME +([^\n]+)")
    message(FATAL_ERROR "${library} is not a shared library")
  endif()
  target_compile_definitions(${target} PRIVATE SUBTX_${name}_SONAME="${CMAKE_MATCH_1}")
  set_property(GLOBAL APPEND PROPERTY SUBTX_LOADED_ON_FIRST_USE ${CMAKE_MATCH_1})
  target_include_directories(${target} SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
endfunction()

add_subdirectory(journal)
add_subdirectory(recover)
add_subdirectory(engine)
add_subdirectory(engine/package)

# An include that goes against the layers fails the build of anything, since all need the journal.
file(GLOB_RECURSE layered CONFIGURE_DEPENDS journal/*.[ch] recover/*.[ch] engine/*.[ch])
add_custom_command(OUTPUT layers.checked
                   COMMAND sh ${PROJECT_SOURCE_DIR}/tests/layers.sh
                   COMMAND ${CMAKE_COMMAND} -E touch layers.checked
                   DEPENDS tests/layers.sh ${layered} COMMENT "Checking the layers" VERBATIM)
add_custom_target(layers DEPENDS layers.checked)
add_dependencies(subtx_journal layers)

if(SUBTX_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/library)
endif()
add_subdirectory(tests/bench)
