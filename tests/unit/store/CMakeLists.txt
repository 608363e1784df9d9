waybill_unit_test(store waybill_sim)
