# What `heaptally serve` needs and ships.

# Only the header: the library is loaded at run time, as src/analyzer/serve/microhttpd.h explains.
pkg_check_modules(MICROHTTPD REQUIRED libmicrohttpd>=0.9.71)
target_include_directories(heaptally-cli SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIRS})
target_link_libraries(heaptally-cli PRIVATE ${CMAKE_DL_LIBS})

install(FILES share/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/heaptally)
