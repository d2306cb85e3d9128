# The agent: the tracker as `heaptally attach` loads it into a running process.

heaptally_sources(agent_sources
    runtime/interpose/agent runtime/interpose/common runtime/interpose/patch)
add_library(heaptally-attach MODULE ${agent_sources}
    $<TARGET_OBJECTS:heaptally-tracker-objects> $<TARGET_OBJECTS:heaptally-compat-objects>)
heaptally_configure_runtime(heaptally-attach)
set(agent_exports ${PROJECT_SOURCE_DIR}/src/runtime/interpose/agent/exports.map)
set_target_properties(heaptally-attach PROPERTIES LINK_DEPENDS ${agent_exports})
target_link_options(heaptally-attach PRIVATE
    LINKER:-z,now,-z,nodelete,-z,defs,--as-needed,--build-id
    LINKER:--version-script=${agent_exports} -static-libgcc)
add_dependencies(heaptally-cli heaptally-attach)

install(TARGETS heaptally-attach LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
