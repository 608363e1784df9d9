find_package(PkgConfig REQUIRED)
pkg_check_modules(rabbitmq_c REQUIRED IMPORTED_TARGET librabbitmq)

add_executable(client_bench client_bench.cpp)
waybill_configure(client_bench)
target_link_libraries(client_bench PRIVATE waybill::client PkgConfig::rabbitmq_c)

if(TARGET waybill_bench)
  add_executable(plain_bench plain_bench.cpp)
  waybill_configure(plain_bench)
  target_link_libraries(plain_bench PRIVATE waybill_bench)
  waybill_tune(plain_bench)
endif()
