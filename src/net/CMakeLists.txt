find_package(Threads REQUIRED)

add_subdirectory(tls)
add_subdirectory(http)

waybill_library(net)
target_link_libraries(waybill_net PUBLIC waybill_tls Threads::Threads)
