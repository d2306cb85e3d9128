# find_package(heaptally) gives heaptally::heaptally, heaptally::heaptally-malloc and
# heaptally::heaptally-report, each also with -static; heaptally::heaptally-wrap for static
# programs; and the command as heaptally::heaptally-cli.
include(${CMAKE_CURRENT_LIST_DIR}/heaptally-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/heaptally-budget.cmake)
