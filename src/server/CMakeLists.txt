find_package(Threads REQUIRED)

waybill_library(server)
target_link_libraries(waybill_server
  PUBLIC waybill_protocol_amqp091 waybill_protocol_amqp10 waybill_links waybill_net waybill_oauth Threads::Threads)
waybill_tune(waybill_server)
