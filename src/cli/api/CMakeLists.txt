find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(CURL 7.80 REQUIRED)

waybill_library(cli_api)
target_link_libraries(waybill_cli_api
  PUBLIC waybill_cli PRIVATE waybill_admin waybill_amqp waybill_client Boost::json Boost::url
  CURL::libcurl)
