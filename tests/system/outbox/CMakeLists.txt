# Programs that the outbox's and inbox's tests and benchmarks run against real databases.
find_package(GTest 1.12 REQUIRED)

foreach(program rig library bench)
  add_executable(outbox_${program} ${program}.cpp)
  waybill_configure(outbox_${program})
  set_target_properties(outbox_${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(outbox_${program} PRIVATE waybill_outbox waybill_redis waybill_sql_all)
endforeach()
target_compile_options(outbox_rig PRIVATE -O0)
target_compile_options(outbox_library PRIVATE -O0)
target_link_libraries(outbox_library PRIVATE GTest::gtest_main)
target_link_libraries(outbox_bench PRIVATE waybill_checker)
set_target_properties(outbox_bench PROPERTIES EXCLUDE_FROM_ALL ON)
