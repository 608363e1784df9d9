find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)

waybill_library(protocol_amqp10)
target_link_libraries(waybill_protocol_amqp10 PUBLIC waybill_protocol waybill_amqp10 PRIVATE Boost::url)
waybill_tune(waybill_protocol_amqp10)
