cmake_minimum_required(VERSION 3.25)
project(outside CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(waybill GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(waybill)
else()
  find_package(waybill 0.2 REQUIRED)
endif()

add_executable(outside outside.cpp)
target_link_libraries(outside PRIVATE waybill::client waybill::sqlite)
