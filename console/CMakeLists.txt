# Bundles the web console and embeds it in the library waybill_console. Packages are installed in
# the build folder, so a build leaves the source tree as it was.

find_program(NPM_PROGRAM npm REQUIRED)

set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/node_modules)
add_custom_command(
  OUTPUT packages.stamp
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${NPM_PROGRAM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund
  COMMAND ${CMAKE_COMMAND} -E touch packages.stamp
  DEPENDS ${manifests}
  COMMENT "Installing the console's packages"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/* static/*)
add_custom_command(
  OUTPUT assets.cpp
  BYPRODUCTS app.js app.css
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${modules} ${modules}/.bin/esbuild
          ${CMAKE_CURRENT_SOURCE_DIR}/src/main.tsx --bundle --minify --target=es2022
          --log-level=warning --outfile=app.js
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/packages.stamp ${sources} tsconfig.json embed.cmake assets.cpp.in
  COMMENT "Bundling the console"
  VERBATIM)

add_library(waybill_console STATIC ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
waybill_configure(waybill_console)
target_include_directories(waybill_console PUBLIC ${PROJECT_SOURCE_DIR})
