waybill_unit_test(base waybill_base)
