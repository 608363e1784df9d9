waybill_unit_test(broker waybill_sim waybill_server waybill_cluster waybill_repair)

add_executable(write_format EXCLUDE_FROM_ALL
  write_format/main.cpp sample.cpp sample_features.cpp sim_broker.cpp)
waybill_configure_unoptimised(write_format)
target_link_libraries(write_format PRIVATE waybill_sim waybill_server waybill_cluster GTest::gmock)
