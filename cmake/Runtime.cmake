# The runtime: the part that runs inside the profiled program, and links libc alone.
