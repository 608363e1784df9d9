find_package(Threads REQUIRED)
waybill_unit_test(client Threads::Threads)
