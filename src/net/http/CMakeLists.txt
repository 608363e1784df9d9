find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(Threads REQUIRED)

waybill_library(http)
target_link_libraries(waybill_http
  PUBLIC waybill_base PRIVATE waybill_tls Boost::json Boost::url Threads::Threads)
