# How a library is made: shared and static, with a pkg-config file.

# heaptally_add_library(NAME DESCRIPTION text OBJECTS target... VERSION_SCRIPT file
#                       [ARCHIVES file...] [LOCALIZE objcopy-option...]
#                       [REQUIRES pkg-config-name] [STATIC_LIBS name...])
# Makes NAME and NAME-static, which are also heaptally::NAME and heaptally::NAME-static.
function(heaptally_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION;VERSION_SCRIPT;REQUIRES"
        "OBJECTS;ARCHIVES;LOCALIZE;STATIC_LIBS")
    list(TRANSFORM arg_OBJECTS REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)

    add_library(${name} SHARED ${objects})
    set_target_properties(${name} PROPERTIES SOVERSION 1 LINK_DEPENDS ${arg_VERSION_SCRIPT})
    # Lazy binding would run the loader inside malloc, and unloading would leave handlers dangling.
    target_link_options(${name} PRIVATE
        LINKER:-z,now,-z,nodelete,--as-needed,--version-script=${arg_VERSION_SCRIPT})

    # The archive holds one object, whose internal names are local and so cannot meet the user's.
    set(whole ${PROJECT_BINARY_DIR}/${name}.o)
    add_custom_command(OUTPUT ${whole}
        COMMAND ${CMAKE_LINKER} -r -o ${whole} ${objects} ${arg_ARCHIVES}
        COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${arg_LOCALIZE} ${whole}
        DEPENDS ${arg_OBJECTS} ${objects} ${arg_ARCHIVES}
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(${name}-static STATIC ${whole})
    set_target_properties(${name}-static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
    target_link_libraries(${name}-static INTERFACE ${arg_STATIC_LIBS})

    foreach(target ${name} ${name}-static)
        add_library(heaptally::${target} ALIAS ${target})
        target_include_directories(${target} INTERFACE
            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    endforeach()
    install(TARGETS ${name} ${name}-static EXPORT heaptally
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

    list(TRANSFORM arg_STATIC_LIBS PREPEND -l)
    list(JOIN arg_STATIC_LIBS " " static_libs)
    heaptally_add_pkg_config(${name} DESCRIPTION "${arg_DESCRIPTION}" REQUIRES "${arg_REQUIRES}"
        LIBS "-L\${libdir} -l${name}" STATIC_LIBS "${static_libs}")
endfunction()

# heaptally_add_pkg_config(NAME DESCRIPTION text LIBS flags [STATIC_LIBS flags] [REQUIRES name])
function(heaptally_add_pkg_config name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION;REQUIRES;LIBS;STATIC_LIBS" "")
    # Paths count from the file itself, so that the installed tree can be moved.
    file(RELATIVE_PATH includedir
        ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in pkgconfig/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# The headers, and what find_package(heaptally) reads.
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/heaptally)
write_basic_package_version_file(heaptally-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT heaptally NAMESPACE heaptally:: FILE heaptally-targets.cmake
    DESTINATION ${package_directory})
install(FILES cmake/heaptally-config.cmake cmake/heaptally-budget.cmake
    ${PROJECT_BINARY_DIR}/heaptally-config-version.cmake
    DESTINATION ${package_directory})
