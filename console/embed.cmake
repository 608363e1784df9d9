# Writes assets.cpp, holding the console's files as string literals, in the bundle's folder.

# Sets VARIABLE to the bytes of the files that follow, as C++ escapes.
function(read_escaped variable)
  set(hex "")
  foreach(path IN LISTS ARGN)
    file(READ "${path}" part HEX)
    string(APPEND hex "${part}")
  endforeach()
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(${variable} "${escaped}" PARENT_SCOPE)
endfunction()

read_escaped(page "${CMAKE_CURRENT_LIST_DIR}/static/index.html")
read_escaped(icon "${CMAKE_CURRENT_LIST_DIR}/static/icon.svg")
read_escaped(script app.js)
read_escaped(styles app.css)
read_escaped(licenses
  node_modules/preact/LICENSE node_modules/uplot/LICENSE node_modules/@dagrejs/dagre/LICENSE
  node_modules/cronstrue/LICENSE)

file(READ "${CMAKE_CURRENT_LIST_DIR}/assets.cpp.in" template)
string(CONFIGURE "${template}" source @ONLY)
file(WRITE assets.cpp "${source}")
