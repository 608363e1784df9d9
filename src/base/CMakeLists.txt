find_package(fmt 9 REQUIRED)
find_package(tl-expected REQUIRED)

waybill_library(base)
target_link_libraries(waybill_base PUBLIC fmt::fmt tl::expected)
