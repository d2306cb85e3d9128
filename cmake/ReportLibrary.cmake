# libheaptally-report: the analyzer behind the functions of heaptally-report.h.

heaptally_sources(report_api_sources analyzer/library)
add_library(heaptally-report-objects OBJECT ${report_api_sources})
heaptally_configure_analyzer(heaptally-report-objects)

heaptally_add_library(heaptally-report
    DESCRIPTION "Names and exports for heaptally's snapshots and profiles"
    OBJECTS heaptally-report-objects
    VERSION_SCRIPT ${PROJECT_SOURCE_DIR}/src/analyzer/library/heaptally-report.map
    ARCHIVES $<TARGET_FILE:heaptally-analyzer> ${IBERTY_LIBRARY}
    LOCALIZE --wildcard --keep-global-symbol=heaptally_report_*
    REQUIRES heaptally
    STATIC_LIBS ${ANALYZER_LIBRARIES} ${PROTOBUF_C_LIBRARIES} m)
heaptally_configure_analyzer(heaptally-report)
target_link_libraries(heaptally-report PUBLIC heaptally PRIVATE heaptally-analyzer)
target_link_libraries(heaptally-report-static INTERFACE heaptally-static)
set_target_properties(heaptally-report PROPERTIES INSTALL_RPATH $ORIGIN)
