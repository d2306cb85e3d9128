# Cross-compiles the runtime with Debian's gcc-aarch64-linux-gnu:
#   cmake -B build/aarch64 --toolchain cmake/aarch64-linux-gnu.cmake \
#         -DHEAPTALLY_ANALYZER=OFF -DBUILD_TESTING=OFF
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_C_FLAGS_INIT -mbranch-protection=standard)
