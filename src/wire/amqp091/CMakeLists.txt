find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)

waybill_library(amqp)
target_link_libraries(waybill_amqp PUBLIC waybill_base PRIVATE Boost::json Boost::url)
waybill_tune(waybill_amqp)
