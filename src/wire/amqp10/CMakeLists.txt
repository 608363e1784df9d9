find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)

waybill_library(amqp10)
target_link_libraries(waybill_amqp10 PUBLIC waybill_amqp PRIVATE Boost::url)
waybill_tune(waybill_amqp10)
