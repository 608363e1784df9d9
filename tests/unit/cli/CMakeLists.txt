find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
waybill_unit_test(cli waybill_cli Boost::json)
