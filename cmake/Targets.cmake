# The settings that every Waybill target shares.

function(waybill_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF UNITY_BUILD ${WAYBILL_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
endfunction()

# For tests and examples, which take longer to optimise than to run.
function(waybill_configure_unoptimised target)
  waybill_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Makes the static library waybill_NAME from the sources in the current folder, and in the
# subfolders that the remaining arguments name.
function(waybill_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
  add_library(waybill_${name} STATIC ${sources})
  waybill_configure(waybill_${name})
endfunction()

# Makes the GoogleTest program NAME_test from the current folder, linked to the remaining arguments.
function(waybill_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  waybill_configure_unoptimised(${name}_test)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test)
  add_dependencies(unit_tests ${name}_test)
endfunction()

# For the libraries that every message passes through.
function(waybill_tune target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    # For a few dozen bytes, `rep movs` and vector loads of fields just written both stall.
    # Without the last option, a prefetch for writing is one for reading.
    target_compile_options(${target} PRIVATE
      $<$<CONFIG:Release>:-mstringop-strategy=libcall -fno-tree-slp-vectorize -mprfchw>)
  endif()
endfunction()
