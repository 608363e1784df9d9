find_package(OpenSSL 3 REQUIRED)

waybill_library(tls)
target_link_libraries(waybill_tls PUBLIC waybill_base OpenSSL::SSL)
