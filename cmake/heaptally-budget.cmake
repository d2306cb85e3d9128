# heaptally_add_budget_test(NAME name COMMAND target-or-program [argument...]
#                           [MAX_PEAK size] [MAX_LIVE size] [MAX_LOST size] [MAX_ALLOCATIONS n]
#                           [MAX_RESIDENT size]
#                           [BASELINE file [TOLERANCE percent]] [SUPPRESS file]
#                           [RUN_OPTIONS option...])
#
# Adds a test that fails if the command does, or if it or any of its children exceeds a budget of
# `heaptally check`, or was not tracked.
# Relative files count from the current source directory. The profile stays in the current binary
# directory as NAME.tally.
function(heaptally_add_budget_test)
    set(budgets MAX_PEAK MAX_LIVE MAX_LOST MAX_ALLOCATIONS MAX_RESIDENT BASELINE)
    set(check_keywords ${budgets} TOLERANCE SUPPRESS)
    cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;${check_keywords}" "COMMAND;RUN_OPTIONS")
    if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "heaptally_add_budget_test: unknown, or without a value: "
            "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
    endif()
    if(NOT TARGET heaptally::heaptally-cli)
        message(FATAL_ERROR "heaptally_add_budget_test needs the heaptally command, "
            "which HEAPTALLY_ANALYZER=OFF leaves out")
    endif()

    set(check_flags "")
    set(has_budget FALSE)
    foreach(keyword IN LISTS check_keywords)
        if(DEFINED arg_${keyword})
            _heaptally_check_flag(flag ${keyword} "${arg_${keyword}}")
            string(APPEND check_flags " ${flag}")
            if(keyword IN_LIST budgets)
                set(has_budget TRUE)
            endif()
        endif()
    endforeach()
    if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR NOT has_budget)
        list(JOIN budgets ", " names)
        message(FATAL_ERROR "heaptally_add_budget_test needs NAME, COMMAND and one of ${names}")
    endif()

    if(DEFINED arg_MAX_LOST)
        list(APPEND arg_RUN_OPTIONS --find-lost)
    endif()
    # A list command would split the arguments that hold a semicolon.
    string(REGEX MATCH "^([^;]+)(.*)" command "${arg_COMMAND}")
    if(TARGET "${CMAKE_MATCH_1}")
        set(command "$<TARGET_FILE:${CMAKE_MATCH_1}>${CMAKE_MATCH_2}")
    endif()
    string(REGEX REPLACE "[/%]" "_" stem "${arg_NAME}")

    # An old profile must not stand in for a run that left none. Those of old children do no harm,
    # because they belong to another run.
    string(CONCAT script
        [[heaptally=$1 profile=$2 && shift 2 && rm -f "$profile" && ]]
        [["$heaptally" run -q --mode exact -o "$profile" "$@" && ]]
        [[exec "$heaptally" check --children "$profile"]] "${check_flags}")
    add_test(NAME "${arg_NAME}" COMMAND sh -c "${script}" sh $<TARGET_FILE:heaptally::heaptally-cli>
        "${CMAKE_CURRENT_BINARY_DIR}/${stem}.tally" ${arg_RUN_OPTIONS} -- ${command})
endfunction()

# Sets `variable` to the flag that a keyword stands for, quoted for the shell: '--max-peak=1 MB'.
function(_heaptally_check_flag variable keyword value)
    if(keyword MATCHES "^(BASELINE|SUPPRESS)$")
        get_filename_component(value "${value}" ABSOLUTE)
    endif()
    string(TOLOWER ${keyword} name)
    string(REPLACE "_" "-" name ${name})
    string(REPLACE "'" "'\\''" value "${value}")
    set(${variable} "'--${name}=${value}'" PARENT_SCOPE)
endfunction()
