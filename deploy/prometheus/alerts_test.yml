# For `promtool test rules`. A series has one value a minute.
rule_files: [alerts.yml]
tests:
  - name: a misnamed job is noticed
    interval: 1m
    input_series:
      - { series: 'up{job="rabbit", instance="a"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: WaybillNotScraped
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'No job with "waybill" in its name has a target, so the other alerts are blind.' }
      - { eval_time: 10m, alertname: WaybillDown, exp_alerts: [] }
      - { eval_time: 10m, alertname: WaybillNodeDown, exp_alerts: [] }

  - name: one node that is down is not a cluster that is down
    interval: 1m
    input_series:
      - { series: 'up{job="waybill", instance="a"}', values: 1 0x10 }
      - { series: 'up{job="waybill", instance="b"}', values: 1x11 }
      - { series: 'waybill_build_info{job="waybill", instance="a"}', values: 1 stale }
      - { series: 'waybill_build_info{job="waybill", instance="b"}', values: _ _ 1x9 }
    alert_rule_test:
      - { eval_time: 2m, alertname: WaybillDown, exp_alerts: [] }
      - { eval_time: 5m, alertname: WaybillNodeDown, exp_alerts: [] }
      - eval_time: 6m
        alertname: WaybillNodeDown
        exp_alerts:
          - exp_labels: { job: waybill, instance: a, severity: warning }
            exp_annotations: { summary: "a does not answer." }
      - { eval_time: 6m, alertname: WaybillNotScraped, exp_alerts: [] }

  - name: nodes that answer but have no leader are down
    interval: 1m
    input_series:
      - { series: 'up{job="waybill", instance="a"}', values: 1x3 }
      - { series: 'waybill_build_info{job="waybill", instance="a"}', values: 1 stale }
    alert_rule_test:
      - eval_time: 2m
        alertname: WaybillDown
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill has no node that serves. The nodes' logs say why." }

  - name: a broker whose pod is gone is down, although it has no target
    interval: 1m
    input_series:
      - { series: 'up{job="waybill-other", instance="a"}', values: 1x90 }
      - { series: 'waybill_build_info{job="waybill-other", instance="a"}', values: 1x90 }
      - { series: 'up{job="waybill", instance="b"}', values: 1 stale }
      - { series: 'waybill_build_info{job="waybill", instance="b"}', values: 1 stale }
    alert_rule_test:
      - eval_time: 2m
        alertname: WaybillDown
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill has no node that serves. The nodes' logs say why." }
      - { eval_time: 90m, alertname: WaybillDown, exp_alerts: [] }

  - name: blocked publishers are reported by cause
    interval: 1m
    input_series:
      - { series: 'waybill_memory_alarm{job="waybill", instance="a"}', values: 1 1 0 0 0 0 }
      - { series: 'waybill_disk_alarm{job="waybill", instance="a"}', values: 0 0 1 1 0 0 }
      - { series: 'waybill_cluster_copies{job="waybill", instance="a"}', values: 3 2 2 2 1 1 }
      - { series: 'waybill_cluster_min_copies{job="waybill", instance="a"}', values: 2x5 }
    alert_rule_test:
      - eval_time: 1m
        alertname: WaybillMemoryAlarm
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill blocks publishers, as it has reached memory-max." }
      - { eval_time: 1m, alertname: WaybillDiskAlarm, exp_alerts: [] }
      - { eval_time: 3m, alertname: WaybillMemoryAlarm, exp_alerts: [] }
      - eval_time: 3m
        alertname: WaybillDiskAlarm
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill blocks publishers for lack of disk. Consume, purge or add space." }
      - { eval_time: 3m, alertname: WaybillTooFewCopies, exp_alerts: [] }
      - eval_time: 5m
        alertname: WaybillTooFewCopies
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill confirms nothing, as fewer than min-copies nodes are in sync." }

  - name: only the node that runs short is named
    interval: 1m
    input_series:
      - { series: 'rabbitmq_disk_space_available_bytes{job="waybill", instance="a"}', values: 1000-4x60 }
      - { series: 'rabbitmq_disk_space_available_bytes{job="waybill", instance="b"}', values: 1000-1x60 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{job="waybill", instance="a"}', values: 100x60 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{job="waybill", instance="b"}', values: 100x60 }
      - { series: 'rabbitmq_process_open_fds{job="waybill", instance="a"}', values: 80x5 }
      - { series: 'rabbitmq_process_open_fds{job="waybill", instance="b"}', values: 90x5 }
      - { series: 'rabbitmq_process_max_fds{job="waybill", instance="a"}', values: 100x5 }
      - { series: 'rabbitmq_process_max_fds{job="waybill", instance="b"}', values: 100x5 }
    alert_rule_test:
      - eval_time: 1h
        alertname: WaybillDiskFillingUp
        exp_alerts:
          - exp_labels: { job: waybill, instance: a, severity: warning }
            exp_annotations: { summary: "a will be down to disk-free-min within four hours." }
      - eval_time: 5m
        alertname: WaybillOpenFilesHigh
        exp_alerts:
          - exp_labels: { job: waybill, instance: b, severity: warning }
            exp_annotations: { summary: "b uses 90% of its limit of open files." }

  - name: damage is reported once, in a cluster and alone
    interval: 1m
    input_series:
      - { series: 'waybill_node_damage_found_total{job="waybill", instance="a", node="n1"}', values: 0 0 1 }
      - { series: 'waybill_disk_damage_found_total{job="waybill", instance="a"}', values: 0 0 1 }
      - { series: 'waybill_disk_damage_found_total{job="waybill-lone"}', values: 0 0 1 }
    alert_rule_test:
      - { eval_time: 1m, alertname: WaybillDiskDamage, exp_alerts: [] }
      - eval_time: 2m
        alertname: WaybillDiskDamage
        exp_alerts:
          - exp_labels: { job: waybill, node: n1, severity: warning }
            exp_annotations: { summary: "n1 has found damage in its files. Its disk may be failing." }
          - exp_labels: { job: waybill-lone, severity: warning }
            exp_annotations: { summary: "waybill-lone has found damage in its files. Its disk may be failing." }

  - name: a replica is never in sync, and a leader follows nobody
    interval: 1m
    input_series:
      - { series: 'waybill_node_in_sync{job="waybill", instance="a", node="leader"}', values: 1x10 }
      - { series: 'waybill_node_following{job="waybill", instance="a", node="leader"}', values: 0x10 }
      - { series: 'waybill_node_replica{job="waybill", instance="a", node="leader"}', values: 0x10 }
      - { series: 'waybill_node_in_sync{job="waybill", instance="a", node="behind"}', values: 0x10 }
      - { series: 'waybill_node_following{job="waybill", instance="a", node="behind"}', values: 1x10 }
      - { series: 'waybill_node_replica{job="waybill", instance="a", node="behind"}', values: 0x10 }
      - { series: 'waybill_node_in_sync{job="waybill", instance="a", node="far"}', values: 0x10 }
      - { series: 'waybill_node_following{job="waybill", instance="a", node="far"}', values: 0x10 }
      - { series: 'waybill_node_replica{job="waybill", instance="a", node="far"}', values: 1x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: WaybillNodeOutOfSync
        exp_alerts:
          - exp_labels: { job: waybill, node: behind, severity: warning }
            exp_annotations: { summary: "behind is not in sync. If it is gone for good, run waybill cluster remove." }
      - eval_time: 10m
        alertname: WaybillReplicaNotFollowing
        exp_alerts:
          - exp_labels: { job: waybill, node: far, severity: warning }
            exp_annotations: { summary: "The replica far gets no copies, so a promotion would lose more and more." }

  - name: etcd may be away for a moment
    interval: 1m
    input_series:
      - { series: 'waybill_cluster_etcd_reachable{job="waybill", instance="a"}', values: 0 0 1 0 0 0 }
    alert_rule_test:
      - { eval_time: 4m, alertname: WaybillEtcdUnreachable, exp_alerts: [] }
      - eval_time: 5m
        alertname: WaybillEtcdUnreachable
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "waybill cannot write to etcd, so the loss of any node would stop it." }

  - name: a rolling update may change the leader three times
    interval: 1m
    input_series:
      - { series: 'waybill_cluster_epoch{job="waybill", instance="a"}', values: 1 stale 3 stale 5 }
      - { series: 'waybill_cluster_epoch{job="waybill", instance="b"}', values: _ 2 stale 4 stale }
    alert_rule_test:
      - { eval_time: 3m, alertname: WaybillLeaderChangesOften, exp_alerts: [] }
      - eval_time: 4m
        alertname: WaybillLeaderChangesOften
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "waybill keeps changing its leader, which disconnects every client." }

  - name: parked messages are named where they can be, through a change of leader
    interval: 1m
    input_series:
      - { series: 'waybill_queue_messages_parked{job="waybill", instance="a", vhost="/", queue="mail"}', values: 2 2 2 stale }
      - { series: 'waybill_queue_messages_parked{job="waybill", instance="b", vhost="/", queue="mail"}', values: _ _ _ 2 2 2 }
      - { series: 'waybill_queue_messages_parked{job="waybill", instance="a", vhost="/", queue="sms"}', values: 0x5 }
      - { series: 'waybill_exchange_messages_parked{job="waybill", instance="a", vhost="/", exchange="later"}', values: 1x5 }
      - { series: 'waybill_messages_parked{job="waybill", instance="a"}', values: 3x5 }
      - { series: 'waybill_messages_parked{job="waybill-totals"}', values: 4x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: WaybillMessagesParked
        exp_alerts:
          - exp_labels: { job: waybill, vhost: /, queue: mail, severity: warning }
            exp_annotations: { summary: "mail has 2 parked, which wait for a person." }
          - exp_labels: { job: waybill, vhost: /, exchange: later, severity: warning }
            exp_annotations: { summary: "later has 1 parked, which wait for a person." }
          - exp_labels: { job: waybill-totals, severity: warning }
            exp_annotations: { summary: "waybill-totals has 4 parked, which wait for a person." }

  - name: a paused queue is not behind
    interval: 1m
    input_series:
      - { series: 'waybill_queue_oldest_ready_age_seconds{job="waybill", instance="a", vhost="/", queue="mail"}', values: 960x5 }
      - { series: 'waybill_queue_oldest_ready_age_seconds{job="waybill", instance="a", vhost="/", queue="paused"}', values: 9000x5 }
      - { series: 'waybill_queue_paused{job="waybill", instance="a", vhost="/", queue="paused"}', values: 1x5 }
      - { series: 'waybill_oldest_ready_age_seconds{job="waybill", instance="a"}', values: 9000x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: WaybillConsumersBehind
        exp_alerts:
          - exp_labels: { job: waybill, vhost: /, queue: mail, severity: warning }
            exp_annotations: { summary: "mail has a message that has been ready for 16m 0s." }

  - name: a breaker that stays tripped is named
    interval: 1m
    input_series:
      - { series: 'waybill_queue_tripped{job="waybill", instance="a", vhost="/", queue="sms"}', values: 1x5 }
      - { series: 'waybill_queue_tripped{job="waybill", instance="a", vhost="/", queue="mail"}', values: 1 1 0 1 1 1 }
      - { series: 'waybill_tripped{job="waybill", instance="a"}', values: 2x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: WaybillBreakerTripped
        exp_alerts:
          - exp_labels: { job: waybill, vhost: /, queue: sms, severity: warning }
            exp_annotations: { summary: "sms holds back deliveries, as its consumers keep failing." }

  - name: timers are late if they stay so, and not after one catching up
    interval: 1m
    input_series:
      - { series: 'waybill_timers_fired_total{job="waybill", instance="a"}', values: 0+10x15 }
      - { series: 'waybill_timer_lateness_seconds_total{job="waybill", instance="a"}', values: 0+20x15 }
      - { series: 'waybill_timers_fired_total{job="waybill-restarted"}', values: 0+10x15 }
      - { series: 'waybill_timer_lateness_seconds_total{job="waybill-restarted"}', values: 0 9000x14 }
    alert_rule_test:
      - eval_time: 12m
        alertname: WaybillTimersLate
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "waybill fires delays and retries 2s late on average." }

  - name: a skipped run is reported
    interval: 1m
    input_series:
      - { series: 'waybill_recurring_runs_skipped_total{job="waybill", instance="a"}', values: 3 3 4 }
    alert_rule_test:
      - { eval_time: 1m, alertname: WaybillRecurringRunsSkipped, exp_alerts: [] }
      - eval_time: 2m
        alertname: WaybillRecurringRunsSkipped
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "waybill has skipped a run of a recurring message, as its queue was full." }

  - name: a link of either kind may be down or blocked
    interval: 1m
    input_series:
      - { series: 'waybill_shovel_defined{job="waybill", instance="a"}', values: 2x22 }
      - { series: 'waybill_shovel_running{job="waybill", instance="a"}', values: 1x10 2x11 }
      - { series: 'waybill_federation_link_defined{job="waybill", instance="a"}', values: 1x22 }
      - { series: 'waybill_shovel_blocked{job="waybill", instance="a"}', values: 0x22 }
      - { series: 'waybill_federation_link_running{job="waybill", instance="a"}', values: 1x22 }
      - { series: 'waybill_federation_link_blocked{job="waybill", instance="a"}', values: 0x11 1x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: WaybillLinkDown
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "waybill has a shovel or federation link that is down or blocked." }
      - { eval_time: 11m, alertname: WaybillLinkDown, exp_alerts: [] }
      - eval_time: 22m
        alertname: WaybillLinkDown
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "waybill has a shovel or federation link that is down or blocked." }

  - name: the outbox's troubles are told apart
    interval: 1m
    input_series:
      - { series: 'waybill_relay_healthy{job="waybill", instance="a"}', values: 0 0 0 1x7 }
      - { series: 'waybill_outbox_failed{job="waybill", instance="a"}', values: 2x5 0x4 }
      - { series: 'waybill_outbox_oldest_age_seconds{job="waybill", instance="a"}', values: 60+60x10 }
    alert_rule_test:
      - eval_time: 2m
        alertname: WaybillRelayUnhealthy
        exp_alerts:
          - exp_labels: { job: waybill, severity: critical }
            exp_annotations: { summary: "The relay of waybill cannot publish the outbox. Its log says why." }
      - { eval_time: 5m, alertname: WaybillRelayUnhealthy, exp_alerts: [] }
      - eval_time: 5m
        alertname: WaybillOutboxRowsFailed
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "The outbox of waybill has 2 failed, for waybill outbox retry or discard." }
      - { eval_time: 9m, alertname: WaybillOutboxBehind, exp_alerts: [] }
      - { eval_time: 10m, alertname: WaybillOutboxRowsFailed, exp_alerts: [] }
      - eval_time: 10m
        alertname: WaybillOutboxBehind
        exp_alerts:
          - exp_labels: { job: waybill, severity: warning }
            exp_annotations: { summary: "The outbox of waybill has a row that has been due for 11m 0s." }
