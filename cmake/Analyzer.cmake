# The analyzer: the report library and the command.

find_package(PkgConfig REQUIRED)
pkg_check_modules(ANALYZER REQUIRED IMPORTED_TARGET libdw libelf libzstd zlib jansson)
find_library(IBERTY_LIBRARY iberty REQUIRED)

heaptally_sources(analyzer_sources base profile symbols analysis report process)
add_library(heaptally-analyzer STATIC ${analyzer_sources})
heaptally_configure_analyzer(heaptally-analyzer)
target_link_libraries(heaptally-analyzer PUBLIC PkgConfig::ANALYZER ${IBERTY_LIBRARY} m)
