find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_path(CCTZ_INCLUDE_DIR cctz/time_zone.h REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)

waybill_library(broker amqp10 groups handover history inspection queues routing streams timers)
target_link_libraries(waybill_broker PUBLIC waybill_store waybill_amqp10 waybill_access ${CCTZ_LIBRARY})
target_link_libraries(waybill_broker PRIVATE Boost::json)
target_include_directories(waybill_broker SYSTEM PUBLIC ${CCTZ_INCLUDE_DIR})
waybill_tune(waybill_broker)
