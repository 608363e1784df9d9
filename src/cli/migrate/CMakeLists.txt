find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)

waybill_library(migrate)
target_link_libraries(waybill_migrate
  PUBLIC waybill_cli_api PRIVATE waybill_amqp waybill_client Boost::json)
