waybill_unit_test(cluster waybill_cluster waybill_sim)
target_compile_options(cluster_test PRIVATE -O1)
