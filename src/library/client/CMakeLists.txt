find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

waybill_library(client)
target_link_libraries(waybill_client PUBLIC Threads::Threads PRIVATE waybill_amqp OpenSSL::SSL)
