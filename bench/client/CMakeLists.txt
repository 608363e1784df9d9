find_package(PkgConfig REQUIRED)
pkg_check_modules(rabbitmq_c REQUIRED IMPORTED_TARGET librabbitmq)

add_executable(client_bench client_bench.cpp)
waybill_configure(client_bench)
target_link_libraries(client_bench PRIVATE waybill::client PkgConfig::rabbitmq_c)
