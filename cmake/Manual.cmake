# The man pages and completion scripts, which the command writes from its own tables.

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
endif()

# The table of commands is the one list of them.
set(command_table ${PROJECT_SOURCE_DIR}/src/cli/commands/commands.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${command_table})
file(READ ${command_table} command_source)
string(REGEX MATCHALL "&[a-z]+_command" command_names "${command_source}")
list(TRANSFORM command_names REPLACE "&(.+)_command" "\\1")

# Makes share/`build_directory`/`name` from `heaptally help ARGN`, and installs it.
function(heaptally_help_file name build_directory install_directory)
    set(directory ${PROJECT_BINARY_DIR}/share/${build_directory})
    file(MAKE_DIRECTORY ${directory})
    add_custom_command(OUTPUT ${directory}/${name}
        COMMAND heaptally-cli help ${ARGN} > ${directory}/${name}
        DEPENDS heaptally-cli VERBATIM)
    install(FILES ${directory}/${name} DESTINATION ${install_directory})
    set(help_files ${help_files} ${directory}/${name} PARENT_SCOPE)
endfunction()

heaptally_help_file(heaptally.1 man/man1 ${CMAKE_INSTALL_MANDIR}/man1 --format man)
foreach(name IN LISTS command_names)
    heaptally_help_file(heaptally-${name}.1 man/man1 ${CMAKE_INSTALL_MANDIR}/man1
        --format man ${name})
endforeach()
heaptally_help_file(heaptally bash-completion/completions
    ${CMAKE_INSTALL_DATADIR}/bash-completion/completions --format bash)
set(HEAPTALLY_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING
    "Where the zsh completion is installed")
heaptally_help_file(_heaptally zsh/site-functions ${HEAPTALLY_ZSH_DIR} --format zsh)
add_custom_target(heaptally-manual ALL DEPENDS ${help_files})
