cmake_minimum_required(VERSION 3.25)
project(waybill VERSION 0.1.0 LANGUAGES C CXX)

option(WAYBILL_BUILD_BROKER "Build the waybill binary, not only the library" ${PROJECT_IS_TOP_LEVEL})
option(WAYBILL_BUILD_TESTS "Build the tests and examples" OFF)
option(WAYBILL_FUZZ "Link the targets in tests/fuzz with libFuzzer" OFF)

include(cmake/Targets.cmake)

foreach(part base amqp client sql outbox inbox checker)
  add_subdirectory(src/${part})
endforeach()

if(WAYBILL_BUILD_BROKER)
  add_subdirectory(console)
  foreach(part access tls http store broker server admin bench cli)
    add_subdirectory(src/${part})
  endforeach()
endif()

if(WAYBILL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/system/outbox)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/system/client)
  add_subdirectory(examples)
endif()
