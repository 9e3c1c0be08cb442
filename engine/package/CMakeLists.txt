# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(library.cmake)

# The program, and the pages that it writes about itself

install(TARGETS subtx)

# Installs what `subtx ARGN` prints as `folder`/`name`.
function(install_printed folder name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${output} COMMAND subtx ${ARGN} > ${output} DEPENDS subtx VERBATIM)
  add_custom_target(print_${name} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_printed(${CMAKE_INSTALL_MANDIR}/man1 subtx.1 man-page)
  install_printed(${CMAKE_INSTALL_DATADIR}/bash-completion/completions subtx completions bash)
  install_printed(${CMAKE_INSTALL_DATADIR}/zsh/site-functions _subtx completions zsh)
  install_printed(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d subtx.fish completions fish)
endif()

# The manual. The skill is apart from it, because small systems delete share/doc.

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
file(GLOB_RECURSE skill CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/SKILL.md)
install(FILES ${skill} DESTINATION ${CMAKE_INSTALL_DATADIR}/subtx/skills/subtx)

# The package's postinst copies this to where AppArmor reads it, if AppArmor takes it.

install(FILES apparmor.profile DESTINATION ${CMAKE_INSTALL_DATADIR}/subtx)

# The library. Its descriptions find it relative to themselves, so the prefix may change or move.

install(TARGETS subtx_shared subtx_static EXPORT subtx
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(layer journal recover engine)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${layer}/include/ TYPE INCLUDE)
endforeach()

install(EXPORT subtx NAMESPACE subtx:: FILE subtx-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/subtx)
write_basic_package_version_file(subtx-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/subtx-version.cmake RENAME subtx-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/subtx)

file(RELATIVE_PATH PC_INCLUDEDIR ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN private_libraries " -l" PC_PRIVATE)
configure_file(subtx.pc.in subtx.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/subtx.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The Debian package

set(CPACK_GENERATOR DEB)
# From this folder, so that packaging leaves the manifest of an earlier install alone.
set(CPACK_INSTALL_CMAKE_PROJECTS ${CMAKE_CURRENT_BINARY_DIR} subtx ALL /)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The subtx authors")
set(CPACK_PACKAGE_DESCRIPTION
    "subtx runs a sub-agent's file changes as a transaction: they stand whole or are
taken back whole, even after a crash. This package holds the program, the C
library with its headers, and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers
    ${CMAKE_CURRENT_SOURCE_DIR}/postinst ${CMAKE_CURRENT_SOURCE_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_SUBTX_MULTIARCH ${CMAKE_LIBRARY_ARCHITECTURE})
get_property(CPACK_SUBTX_LOADED GLOBAL PROPERTY SUBTX_LOADED_ON_FIRST_USE)
include(CPack)
