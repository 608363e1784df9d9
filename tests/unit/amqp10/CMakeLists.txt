find_library(PROTON_LIBRARY qpid-proton REQUIRED)

waybill_unit_test(amqp10 waybill_amqp10 ${PROTON_LIBRARY})
