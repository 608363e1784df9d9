find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)

waybill_library(outbox)
target_link_libraries(waybill_outbox
  PUBLIC waybill_client waybill_sql PRIVATE waybill_amqp Boost::json)
