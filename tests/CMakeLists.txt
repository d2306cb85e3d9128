# Each file under unit/ is one cmocka program, and each e2e/test_*.py is one pytest run.

find_package(PkgConfig REQUIRED)
pkg_check_modules(UNIT_TESTS REQUIRED IMPORTED_TARGET cmocka jansson)
find_program(PYTEST pytest-3 REQUIRED)

function(heaptally_unit_tests folder library)
    file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/test_*.c)
    foreach(source IN LISTS sources)
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        heaptally_configure_analyzer(${name})
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
        target_link_libraries(${name} PRIVATE ${library} PkgConfig::UNIT_TESTS m)
        string(REPLACE "test_" "unit." test ${name})
        add_test(NAME ${test} COMMAND ${name})
        set_tests_properties(${test} PROPERTIES TIMEOUT 120 LABELS sanitized)
    endforeach()
endfunction()

heaptally_unit_tests(analyzer heaptally-analyzer)
heaptally_unit_tests(runtime heaptally-tracker-objects)

file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    string(REPLACE "test_" "e2e." test ${name})
    add_test(NAME ${test} COMMAND ${PYTEST} -q ${script})
    set_tests_properties(${test} PROPERTIES TIMEOUT 900
        ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
    # `./dev test` runs a script with this mark against the analyzer built with ASan and UBSan.
    file(STRINGS ${script} mark REGEX "^pytestmark = pytest.mark.sanitized")
    if(mark)
        set_tests_properties(${test} PROPERTIES LABELS sanitized)
    endif()
endforeach()

# The longest start first, so that none of them is left running alone at the end.
set_tests_properties(e2e.install e2e.embed e2e.page e2e.hazard_faults PROPERTIES COST 100)
