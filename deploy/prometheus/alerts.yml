# Scrape the port `metrics` of every node, in one job for each cluster or lone broker, with "waybill"
# in the job's name. With the path /metrics/per-object, alerts name the queue.
#
# Only the leader has the waybill_ series. The rules drop `instance` from them, so that an alert
# outlasts a change of leader.
groups:
  - name: waybill-nodes
    rules:
      - alert: WaybillNotScraped
        expr: absent(up{job=~".*waybill.*"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No job with "waybill" in its name has a target, so the other alerts are blind.

      # It looks back, since a pod that is deleted or cannot be scheduled is no target.
      - alert: WaybillDown
        expr: |
          count by (job) (last_over_time(up{job=~".*waybill.*"}[1h]))
            unless count by (job) (waybill_build_info)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no node that serves. The nodes' logs say why."

      - alert: WaybillNodeDown
        expr: up{job=~".*waybill.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: WaybillMemoryAlarm
        expr: max by (job) (waybill_memory_alarm) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} blocks publishers, as it has reached memory-max."

      - alert: WaybillDiskAlarm
        expr: max by (job) (waybill_disk_alarm) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} blocks publishers for lack of disk. Consume, purge or add space."

      - alert: WaybillDiskFillingUp
        expr: |
          predict_linear(rabbitmq_disk_space_available_bytes{job=~".*waybill.*"}[1h], 4 * 3600)
            < rabbitmq_disk_space_available_limit_bytes
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will be down to disk-free-min within four hours."

      - alert: WaybillOpenFilesHigh
        expr: rabbitmq_process_open_fds{job=~".*waybill.*"} / rabbitmq_process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit of open files."

      - alert: WaybillDiskDamage
        expr: |
          max by (job, node) (increase(waybill_node_damage_found_total[1h])) > 0
            or on (job) max by (job) (increase(waybill_disk_damage_found_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.node $labels.job }} has found damage in its files. Its disk may be failing."

  - name: waybill-cluster
    rules:
      - alert: WaybillTooFewCopies
        expr: max by (job) (waybill_cluster_copies < waybill_cluster_min_copies)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} confirms nothing, as fewer than min-copies nodes are in sync."

      - alert: WaybillNodeOutOfSync
        expr: max by (job, node) (waybill_node_in_sync == 0 and waybill_node_replica == 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} is not in sync. If it is gone for good, run waybill cluster remove."

      - alert: WaybillReplicaNotFollowing
        expr: max by (job, node) (waybill_node_following == 0 and waybill_node_replica == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The replica {{ $labels.node }} gets no copies, so a promotion would lose more and more.

      - alert: WaybillEtcdUnreachable
        expr: min by (job) (waybill_cluster_etcd_reachable) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} cannot write to etcd, so the loss of any node would stop it."

      # A rolling update of three nodes changes it up to three times.
      - alert: WaybillLeaderChangesOften
        expr: |
          max by (job) (waybill_cluster_epoch) - min by (job) (min_over_time(waybill_cluster_epoch[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader, which disconnects every client."

  - name: waybill-messages
    rules:
      - alert: WaybillMessagesParked
        expr: |
          max by (job, vhost, queue, exchange) (waybill_queue_messages_parked or waybill_exchange_messages_parked) > 0
            or on (job) max by (job) (waybill_messages_parked) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.queue $labels.exchange $labels.job }} has {{ $value }} parked, which wait for a person."

      - alert: WaybillConsumersBehind
        expr: |
          max by (job, vhost, queue) (
            (waybill_queue_oldest_ready_age_seconds or on (job) waybill_oldest_ready_age_seconds)
              unless waybill_queue_paused == 1
          ) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.queue $labels.job }} has a message that has been ready for {{ $value | humanizeDuration }}."

      - alert: WaybillBreakerTripped
        expr: max by (job, vhost, queue) (waybill_queue_tripped or on (job) waybill_tripped) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ or $labels.queue $labels.job }} holds back deliveries, as its consumers keep failing."

      - alert: WaybillTimersLate
        expr: |
          sum by (job) (rate(waybill_timer_lateness_seconds_total[5m]))
            / sum by (job) (rate(waybill_timers_fired_total[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} fires delays and retries {{ $value | humanizeDuration }} late on average."

      - alert: WaybillRecurringRunsSkipped
        expr: sum by (job) (increase(waybill_recurring_runs_skipped_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has skipped a run of a recurring message, as its queue was full."

      - alert: WaybillLinkDown
        expr: |
          sum by (job) (waybill_shovel_defined - waybill_shovel_running + waybill_shovel_blocked) > 0
            or sum by (job) (
              waybill_federation_link_defined - waybill_federation_link_running + waybill_federation_link_blocked
            ) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has a shovel or federation link that is down or blocked."

  # These also work for a separate `waybill relay`, if its job's name lacks "waybill".
  - name: waybill-outbox
    rules:
      - alert: WaybillRelayUnhealthy
        expr: min by (job) (waybill_relay_healthy) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The relay of {{ $labels.job }} cannot publish the outbox. Its log says why.

      - alert: WaybillOutboxRowsFailed
        expr: max by (job) (waybill_outbox_failed) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The outbox of {{ $labels.job }} has {{ $value }} failed, for waybill outbox retry or discard.

      - alert: WaybillOutboxBehind
        expr: max by (job) (waybill_outbox_oldest_age_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The outbox of {{ $labels.job }} has a row that has been due for {{ $value | humanizeDuration }}.
