find_package(OpenSSL 3 REQUIRED)

waybill_library(bench)
target_link_libraries(waybill_bench PUBLIC waybill_amqp PRIVATE OpenSSL::SSL)
set_target_properties(waybill_bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
