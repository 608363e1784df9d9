waybill_unit_test(net waybill_net)
