cmake_minimum_required(VERSION 3.22)
project(heaptally VERSION 0.1.0 DESCRIPTION "Heap profiler and allocation tracker" LANGUAGES C)

include(GNUInstallDirs)

option(HEAPTALLY_ANALYZER "Build the command and the report library, not only the runtime" ON)
option(HEAPTALLY_SANITIZE "Build the analyzer and its tests with ASan and UBSan" OFF)
option(HEAPTALLY_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests" ON)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# The build tree is laid out like an installed one, so the command finds its runtime in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/Settings.cmake)
include(cmake/Libraries.cmake)
include(cmake/Runtime.cmake)
if(HEAPTALLY_ANALYZER)
    include(cmake/Analyzer.cmake)
    include(cmake/Formats.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
