add_subdirectory(framework)
add_subdirectory(api)
add_subdirectory(bench)
add_subdirectory(repair)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(waybill ${sources})
waybill_configure(waybill)
set_target_properties(waybill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
target_link_libraries(waybill PRIVATE
  waybill_cli waybill_cli_api waybill_amqp Boost::json
  waybill_admin waybill_cluster waybill_repair waybill_server waybill_broker waybill_store
  waybill_bench waybill_checker waybill_outbox waybill_sql_all waybill_http waybill_client)
