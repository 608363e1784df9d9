find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(Threads REQUIRED)

waybill_library(links ends shovel federation)
target_link_libraries(waybill_links
  PUBLIC waybill_session waybill_net PRIVATE Boost::json Threads::Threads)
waybill_tune(waybill_links)
