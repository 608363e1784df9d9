waybill_unit_test(amqp waybill_amqp)
