find_package(fmt 9 REQUIRED)
find_package(OpenSSL 3 REQUIRED)

waybill_library(inbox)
target_link_libraries(waybill_inbox
  PUBLIC waybill_client waybill_sql PRIVATE waybill_base OpenSSL::Crypto)

waybill_driver(redis drivers/redis.cpp hiredis)
if(TARGET waybill_redis)
  target_link_libraries(waybill_redis PUBLIC waybill_inbox)
endif()
