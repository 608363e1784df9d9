# With WAYBILL_FUZZ, each target is a libFuzzer program. Without, it is a test that replays the
# inputs in corpus/NAME.
if(NOT WAYBILL_FUZZ)
  add_library(fuzz_replay OBJECT replay.cpp)
  waybill_configure(fuzz_replay)
endif()

function(waybill_fuzz_target name)
  add_executable(fuzz_${name} ${name}.cpp)
  waybill_configure(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  if(WAYBILL_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    file(GLOB inputs CONFIGURE_DEPENDS corpus/${name}/*)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
    add_dependencies(unit_tests fuzz_${name})
  endif()
endfunction()

waybill_fuzz_target(durations waybill_base)
waybill_fuzz_target(frames waybill_amqp)
waybill_fuzz_target(tables waybill_amqp)
