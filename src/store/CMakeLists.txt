find_package(Boost 1.81 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

waybill_library(store)
set_source_files_properties(formats.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(waybill_store
  PUBLIC waybill_base Boost::headers
  PRIVATE PkgConfig::isal PkgConfig::xxhash)
waybill_tune(waybill_store)
