waybill_library(sim)
target_include_directories(waybill_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(waybill_sim PUBLIC waybill_store)
