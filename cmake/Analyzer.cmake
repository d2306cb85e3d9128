# The analyzer: the code that reads profiles, and the command.

find_package(PkgConfig REQUIRED)
pkg_check_modules(ANALYZER REQUIRED IMPORTED_TARGET libdw libelf liblzma libzstd zlib)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
# Debian has libiberty's headers in a directory of their own, and Fedora and RHEL do not.
find_path(IBERTY_HEADERS demangle.h PATH_SUFFIXES libiberty REQUIRED)

heaptally_sources(analyzer_sources shared analyzer/util analyzer/profile analyzer/symbols
    analyzer/patch analyzer/analysis analyzer/report analyzer/process analyzer/holders)
add_library(heaptally-analyzer STATIC ${analyzer_sources})
heaptally_configure_analyzer(heaptally-analyzer)
target_include_directories(heaptally-analyzer SYSTEM PRIVATE ${IBERTY_HEADERS})
target_link_libraries(heaptally-analyzer PUBLIC PkgConfig::ANALYZER ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY} m)

pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)
heaptally_sources(command_sources cli)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_library(heaptally-commands STATIC ${command_sources})
heaptally_configure_analyzer(heaptally-commands)
target_link_libraries(heaptally-commands PUBLIC heaptally-analyzer PkgConfig::CURSES)

add_executable(heaptally-cli src/cli/main.c)
heaptally_configure_analyzer(heaptally-cli)
set_target_properties(heaptally-cli PROPERTIES OUTPUT_NAME heaptally)
target_link_options(heaptally-cli PRIVATE LINKER:--as-needed)
target_link_libraries(heaptally-cli PRIVATE heaptally-commands)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE src/analyzer/process/launch/preload.c
    PROPERTY COMPILE_DEFINITIONS HEAPTALLY_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
add_executable(heaptally::heaptally-cli ALIAS heaptally-cli)
install(TARGETS heaptally-cli EXPORT heaptally)
include(cmake/Manual.cmake)
include(cmake/Serve.cmake)
