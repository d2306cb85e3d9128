# The analyzer's generated sources: the pprof messages and the embedded report page.

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

add_custom_command(
    OUTPUT ${generated}/pprof.pb-c.c ${generated}/pprof.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${generated} pprof.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src/analyzer/report/export
    DEPENDS ${PROJECT_SOURCE_DIR}/src/analyzer/report/export/pprof.proto
    VERBATIM)

file(GLOB page_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
add_custom_command(
    OUTPUT ${generated}/page_shell.c
    COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DOUTPUT=${generated}/page_shell.c
        -P ${CMAKE_CURRENT_LIST_DIR}/EmbedPage.cmake
    DEPENDS ${page_sources} ${CMAKE_CURRENT_LIST_DIR}/EmbedPage.cmake
    VERBATIM)

target_sources(heaptally-analyzer PRIVATE ${generated}/pprof.pb-c.c ${generated}/page_shell.c)
target_include_directories(heaptally-analyzer SYSTEM PRIVATE ${generated})
target_link_libraries(heaptally-analyzer PUBLIC PkgConfig::PROTOBUF_C)
