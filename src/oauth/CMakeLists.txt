find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(CURL 7.84 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CJOSE REQUIRED IMPORTED_TARGET cjose>=0.6.2)

waybill_library(oauth)
target_link_libraries(waybill_oauth
  PUBLIC waybill_access Threads::Threads
  PRIVATE Boost::json Boost::url CURL::libcurl OpenSSL::Crypto PkgConfig::CJOSE)
