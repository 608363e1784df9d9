waybill_unit_test(http waybill_http)
