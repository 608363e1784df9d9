find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(CURL 7.80 REQUIRED)

function(waybill_example name)
  add_executable(${name} ${name}/${name}.cpp)
  waybill_configure_unoptimised(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
  target_link_libraries(${name} PRIVATE waybill::sql_all waybill::outbox ${ARGN})
endfunction()

waybill_example(shop waybill::redis)
waybill_example(weather_alerts Boost::json CURL::libcurl)
waybill_example(welcome_mail waybill::inbox CURL::libcurl)
waybill_example(delivery_check)
