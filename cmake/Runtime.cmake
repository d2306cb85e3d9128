# The runtime: the part that runs inside the profiled program, and links libc alone.

function(heaptally_configure_runtime target)
    heaptally_configure(${target})
    # The hooks rely on tail calls, so every build type optimizes. Exceptions pass through them, and
    # the compiler must not turn one allocation function into another.
    target_compile_options(${target} PRIVATE -O2 -fasynchronous-unwind-tables -fno-lto
        -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free
        -fno-tree-vectorize -fno-strict-aliasing -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
endfunction()

set(core_list ${PROJECT_SOURCE_DIR}/src/runtime/core-folders.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${core_list})
file(STRINGS ${core_list} core_folders REGEX "^[a-z]")
heaptally_sources(tracker_sources ${core_folders})
add_library(heaptally-tracker-objects OBJECT ${tracker_sources})
heaptally_configure_runtime(heaptally-tracker-objects)

heaptally_sources(hook_sources
    shared/scan runtime/lost runtime/interpose/common runtime/interpose/patch runtime/interpose/preload)
add_library(heaptally-hook-objects OBJECT ${hook_sources})
heaptally_configure_runtime(heaptally-hook-objects)

heaptally_sources(api_sources runtime/api)
add_library(heaptally-api-objects OBJECT ${api_sources})
heaptally_configure_runtime(heaptally-api-objects)

heaptally_sources(standalone_sources runtime/standalone)
add_library(heaptally-standalone-objects OBJECT ${standalone_sources})
heaptally_configure_runtime(heaptally-standalone-objects)

heaptally_sources(compat_sources runtime/compat)
add_library(heaptally-compat-objects OBJECT ${compat_sources})
heaptally_configure_runtime(heaptally-compat-objects)

heaptally_add_library(heaptally
    DESCRIPTION "Allocation tracker for the blocks that a program reports"
    OBJECTS heaptally-tracker-objects heaptally-api-objects heaptally-standalone-objects
    VERSION_SCRIPT ${PROJECT_SOURCE_DIR}/src/runtime/api/heaptally.map)
# In one module, a program's own operator new cannot be told from ours, and ours would keep the
# linker from taking the C++ library's. So the archive leaves new alone, and sees it through malloc.
heaptally_add_library(heaptally-malloc
    DESCRIPTION "Allocation tracker that takes over malloc and new"
    OBJECTS heaptally-tracker-objects heaptally-api-objects heaptally-hook-objects
    LOCALIZE --wildcard --localize-symbol=_Z* --localize-symbol=__gmon_start__
    VERSION_SCRIPT ${PROJECT_SOURCE_DIR}/src/runtime/api/heaptally.map)
foreach(library heaptally heaptally-malloc)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:heaptally-compat-objects>)
    target_link_options(${library} PRIVATE LINKER:-z,defs -static-libgcc)
endforeach()
# runtime/loader/exports.c needs the symbol table apart from the code.
target_link_options(heaptally-malloc PRIVATE LINKER:-z,separate-code)

include(cmake/Wrap.cmake)
