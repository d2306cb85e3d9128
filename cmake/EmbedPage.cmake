# Joins the report page's files into the strings that src/analyzer/report/html/page_shell.h declares.
# usage: cmake -DWEB=DIRECTORY -DOUTPUT=FILE -P EmbedPage.cmake
cmake_minimum_required(VERSION 3.22)

function(read_all variable)
    set(all "\n")
    foreach(path IN LISTS ARGN)
        file(READ ${path} content)
        string(APPEND all "${content}")
    endforeach()
    set(${variable} "${all}" PARENT_SCOPE)
endfunction()

# How a Content-Security-Policy names an inline script or style: its SHA-256 in base 64.
function(policy_source variable content)
    set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
    string(SHA256 digest "${content}")
    string(REGEX MATCHALL ... twelve_bit_groups "${digest}00")
    foreach(group IN LISTS twelve_bit_groups)
        foreach(shift 6 0)
            math(EXPR index "(0x${group} >> ${shift}) & 63")
            string(SUBSTRING ${alphabet} ${index} 1 digit)
            string(APPEND digits ${digit})
        endforeach()
    endforeach()
    string(SUBSTRING ${digits} 0 43 digits)
    set(${variable} "'sha256-${digits}='" PARENT_SCOPE)
endfunction()

function(write_string name content)
    string(HEX "${content}" hex)
    string(REGEX REPLACE ".." "\\\\x\\0" escaped ${hex})
    file(APPEND ${OUTPUT} "const char ${name}[] = \"${escaped}\";\n")
endfunction()

file(GLOB sheets ${WEB}/*.css)
read_all(style ${sheets})

# A file: URL cannot import modules, so they become one, with main.js last.
file(GLOB modules ${WEB}/*.js)
list(REMOVE_ITEM modules ${WEB}/main.js)
read_all(script ${modules} ${WEB}/main.js)
string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]*\";" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")

policy_source(style_source "${style}")
policy_source(script_source "${script}")
set(policy "default-src 'none'; script-src ${script_source}; style-src ${style_source}")
string(APPEND policy "; img-src data:; base-uri 'none'; form-action 'none'")

file(READ ${WEB}/index.html page)
string(REPLACE "@POLICY@" "${policy}" page "${page}")
string(REPLACE "<!-- STYLE -->" "<style>${style}</style>" page "${page}")
string(REPLACE "<!-- SCRIPT -->" "<script type=\"module\">${script}</script>" page "${page}")
string(REGEX MATCH "(.*)<!-- DATA -->(.*)" page "${page}")
set(start "${CMAKE_MATCH_1}<script id=\"data\" type=\"application/json\">")
set(end "</script>${CMAKE_MATCH_2}")

file(WRITE ${OUTPUT} "#include \"analyzer/report/html/page_shell.h\"\n")
write_string(page_before_data "${start}")
write_string(page_after_data "${end}")
write_string(page_security_policy "${policy}")
