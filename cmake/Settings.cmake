# Compiler settings and helpers that all of heaptally's targets share.

function(heaptally_configure target)
    set_target_properties(${target} PROPERTIES
        C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} PRIVATE
        ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE HEAPTALLY_VERSION="${PROJECT_VERSION}")
    target_compile_options(${target} PRIVATE
        "SHELL:-include shared/base/old_headers.h"
        -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
        $<$<BOOL:${HEAPTALLY_WERROR}>:-Werror>)
endfunction()

# For code that never runs inside a profiled program.
function(heaptally_configure_analyzer target)
    heaptally_configure(${target})
    if(HEAPTALLY_SANITIZE)
        target_compile_options(${target} PRIVATE
            -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
        target_link_options(${target} PRIVATE -fsanitize=address,undefined)
    endif()
endfunction()

# Sets `variable` to the C files of the named folders of src/, and of those below them.
function(heaptally_sources variable)
    list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
    set(${variable} ${sources} PARENT_SCOPE)
endfunction()
