# The runtime: the part that runs inside the profiled program, and links libc alone.

function(heaptally_configure_runtime target)
    heaptally_configure(${target})
    # The hooks rely on tail calls, so every build type optimizes. Exceptions pass through them, and
    # the compiler must not turn one allocation function into another.
    target_compile_options(${target} PRIVATE -O2 -fasynchronous-unwind-tables -fno-lto
        -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free
        -fno-strict-aliasing -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
endfunction()

heaptally_sources(tracker_sources base format unwind tracker)
add_library(heaptally-tracker-objects OBJECT ${tracker_sources})
heaptally_configure_runtime(heaptally-tracker-objects)

heaptally_sources(hook_sources hooks)
add_library(heaptally-hook-objects OBJECT ${hook_sources})
heaptally_configure_runtime(heaptally-hook-objects)

add_library(heaptally-malloc SHARED
    $<TARGET_OBJECTS:heaptally-tracker-objects> $<TARGET_OBJECTS:heaptally-hook-objects>)
set_target_properties(heaptally-malloc PROPERTIES SOVERSION 1)
# Lazy binding would run the loader inside malloc, and unloading would leave handlers dangling.
target_link_options(heaptally-malloc PRIVATE
    LINKER:-z,now,-z,nodelete,-z,defs,--as-needed -static-libgcc)

install(TARGETS heaptally-malloc)
