find_package(OpenSSL 3 REQUIRED)

waybill_library(bench)
target_link_libraries(waybill_bench PUBLIC waybill_amqp10 PRIVATE OpenSSL::SSL)
waybill_tune(waybill_bench)
