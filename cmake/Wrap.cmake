# libheaptally-wrap: the preload's hooks for a static program, which the linker puts in place.

set(wrap_source ${PROJECT_SOURCE_DIR}/src/runtime/interpose/wrap/wrap.c)
add_library(heaptally-wrap-objects OBJECT ${wrap_source})
heaptally_configure_runtime(heaptally-wrap-objects)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrap_source})
file(READ ${wrap_source} wrap_text)
string(REGEX MATCHALL " X\\([A-Za-z0-9_]+\\)" wrapped "${wrap_text}")
list(TRANSFORM wrapped REPLACE " X\\((.+)\\)" "\\1")
list(TRANSFORM wrapped REPLACE "(.+)" "--redefine-sym=\\1=__wrap_\\1" OUTPUT_VARIABLE renames)

# The hooks that are not renamed become local, and nothing calls them.
set(parts heaptally-tracker-objects heaptally-api-objects heaptally-hook-objects heaptally-wrap-objects)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
set(whole ${PROJECT_BINARY_DIR}/heaptally-wrap.o)
add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r --wrap=symbols_find_next -o ${whole} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${renames} ${whole}
    COMMAND ${CMAKE_OBJCOPY} --wildcard -G __wrap_* -G heaptally_* ${whole}
    DEPENDS ${parts} ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(heaptally-wrap STATIC ${whole})
add_library(heaptally::heaptally-wrap ALIAS heaptally-wrap)
set_target_properties(heaptally-wrap PROPERTIES LINKER_LANGUAGE C)
target_include_directories(heaptally-wrap INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# -static leaves out the index of the unwind data. -u links the archive even if only libc, which
# comes later on the command line, calls malloc.
list(TRANSFORM wrapped PREPEND --wrap= OUTPUT_VARIABLE wrap_options)
list(JOIN wrap_options , wrap_options)
set(wrap_options --eh-frame-hdr,-u,__wrap_malloc,${wrap_options})
target_link_options(heaptally-wrap INTERFACE LINKER:${wrap_options} -pthread)
install(TARGETS heaptally-wrap EXPORT heaptally INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The archive is named by its path, because -L could lead a musl compiler to glibc's libc.a.
heaptally_add_pkg_config(heaptally-wrap
    DESCRIPTION "Allocation tracker that takes over malloc in a static program"
    LIBS "-Wl,${wrap_options} \${libdir}/libheaptally-wrap.a -pthread")
