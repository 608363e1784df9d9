find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)

waybill_library(admin)
target_link_libraries(waybill_admin
  PUBLIC waybill_server PRIVATE waybill_console waybill_http Boost::json Boost::url)
