waybill_library(broker groups history inspection queues routing timers)
target_link_libraries(waybill_broker PUBLIC waybill_store waybill_amqp waybill_access)
waybill_tune(waybill_broker)
