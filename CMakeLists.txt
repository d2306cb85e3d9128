cmake_minimum_required(VERSION 3.22)
project(heaptally VERSION 0.1.0 DESCRIPTION "Heap profiler and allocation tracker" LANGUAGES C)

include(GNUInstallDirs)

option(HEAPTALLY_ANALYZER "Build the command and the report library, not only the runtime" ON)
option(HEAPTALLY_SANITIZE "Build the analyzer and its tests with ASan and UBSan" OFF)

set(with_tests OFF)
if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests" OFF)
    set(with_tests ${BUILD_TESTING})
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
if(with_tests AND NOT HEAPTALLY_ANALYZER)
    message(FATAL_ERROR "The tests need the analyzer; pass -DBUILD_TESTING=OFF as well")
endif()
# A newer compiler's new warning must not stop someone who only wants to install.
option(HEAPTALLY_WERROR "Treat warnings as errors" ${with_tests})

# The build tree is laid out like an installed one, so the command finds its runtime in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/Settings.cmake)
include(cmake/Libraries.cmake)
include(cmake/Runtime.cmake)
if(HEAPTALLY_ANALYZER)
    message(STATUS "heaptally's analyzer needs the libraries in scripts/packages/build.txt; "
        "-DHEAPTALLY_ANALYZER=OFF builds the runtime alone")
    include(cmake/Analyzer.cmake)
    include(cmake/Formats.cmake)
    include(cmake/Agent.cmake)
    include(cmake/ReportLibrary.cmake)
endif()

include(cmake/heaptally-budget.cmake)

if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
endif()
if(with_tests)
    enable_testing()
    add_subdirectory(tests)
endif()
