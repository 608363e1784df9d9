find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
# Two threads make their first handles at once, which is safe from this release on.
find_package(CURL 7.84 REQUIRED)

waybill_library(cluster)
target_link_libraries(waybill_cluster
  PUBLIC waybill_server PRIVATE waybill_http Boost::json CURL::libcurl)
