waybill_library(sim)
target_include_directories(waybill_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(waybill_sim PUBLIC waybill_store)
target_compile_definitions(waybill_sim PRIVATE STORED_FORMATS="${PROJECT_SOURCE_DIR}/tests/formats")
