add_subdirectory(framework)
add_subdirectory(api)
add_subdirectory(bench)
add_subdirectory(migrate)
add_subdirectory(repair)

# Apart from the program, so that the tests can link a second one from it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(waybill_commands OBJECT ${sources})
waybill_configure(waybill_commands)

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
target_link_libraries(waybill_commands PUBLIC
  waybill_cli waybill_cli_api waybill_amqp Boost::json
  waybill_admin waybill_cluster waybill_migrate waybill_repair waybill_server waybill_broker waybill_store
  waybill_bench waybill_checker waybill_outbox waybill_sql_all waybill_http waybill_client)

add_executable(waybill)
target_link_libraries(waybill PRIVATE waybill_commands)
set_target_properties(waybill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
