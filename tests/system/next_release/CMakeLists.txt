# The same program, but that it also reads and writes the next format.
add_executable(waybill_next formats.cpp)
waybill_configure(waybill_next)
target_link_libraries(waybill_next PRIVATE waybill_commands)
set_target_properties(waybill_next PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
