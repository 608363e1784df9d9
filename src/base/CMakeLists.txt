find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(fmt 9 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog 1.10 REQUIRED)
find_package(tl-expected REQUIRED)

waybill_library(base)
target_link_libraries(waybill_base
  PUBLIC fmt::fmt tl::expected PRIVATE Boost::json OpenSSL::SSL spdlog::spdlog)
target_compile_definitions(waybill_base PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
