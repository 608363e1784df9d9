# Needs a broker, so pytest runs it and ctest does not.
find_package(GTest 1.12 REQUIRED)

add_executable(client_scenarios scenarios.cpp)
waybill_configure_unoptimised(client_scenarios)
target_link_libraries(client_scenarios PRIVATE waybill_client GTest::gmock GTest::gtest_main)
