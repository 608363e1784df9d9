find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(CLI11 2.1 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)

waybill_library(cli)
target_link_libraries(waybill_cli
  PUBLIC waybill_base
  PRIVATE Boost::json CLI11::CLI11 Threads::Threads tomlplusplus::tomlplusplus)
# It runs once, at the start, and CLI11 is slow to optimise.
target_compile_options(waybill_cli PRIVATE -Og)
