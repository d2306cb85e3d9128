# The executable that `heaptally serve` starts, and the alert rules and dashboard for its metrics.

pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
heaptally_sources(server_sources analyzer/serve cli/server)
add_executable(heaptally-serve ${server_sources})
heaptally_configure_analyzer(heaptally-serve)
set_target_properties(heaptally-serve PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/heaptally)
target_link_options(heaptally-serve PRIVATE LINKER:--as-needed)
target_link_libraries(heaptally-serve PRIVATE heaptally-commands PkgConfig::MICROHTTPD)
add_dependencies(heaptally-cli heaptally-serve)

install(TARGETS heaptally-serve RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/heaptally)
install(FILES share/alerts.yml share/grafana-dashboard.json
    DESTINATION ${CMAKE_INSTALL_DATADIR}/heaptally)
