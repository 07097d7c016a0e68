# Each expression drops the labels of the operator's pod, so that an alert outlasts a change of leader.
groups:
  - name: m3db-clusters
    rules:
      - alert: M3DBClusterUnavailable
        expr: max by (namespace, cluster) (m3db_operator_cluster_state{state="red"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has shards without a majority of serving replicas."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBClusterStalled
        expr: max by (namespace, cluster) (m3db_operator_cluster_condition{condition="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} cannot go on without you. Its status says why."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBClusterDegraded
        expr: max by (namespace, cluster) (m3db_operator_cluster_state{state="yellow"}) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has had a replica down or moving for two hours."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBClusterWaitingForYou
        expr: >-
          max by (namespace, cluster) (m3db_operator_cluster_condition{condition=~"Ready|Reconciling|Stalled"}) == 0
          unless max by (namespace, cluster) (m3db_operator_cluster_blockers{gate=~"WindowOpen|NotHibernating"})
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been paused, frozen or waiting for approval for six hours."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBShardMoveSlow
        expr: sum by (namespace, cluster) (m3db_operator_cluster_moving_shards) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been moving shards for six hours."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBRolloutFailed
        expr: max by (namespace, cluster) (m3db_operator_cluster_rollout_phase{phase=~"Failed|RollingBack|RolledBack"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "A rollout of {{ $labels.namespace }}/{{ $labels.cluster }} failed or was aborted."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBAnswersIncomplete
        # Without a placement the gauge is 0 too, which M3DBClusterUnavailable covers.
        expr: >-
          max by (namespace, cluster) (m3db_operator_cluster_condition{condition="AnswersComplete"}) == 0
          and max by (namespace, cluster) (m3db_operator_cluster_condition{condition="Available"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Queries to {{ $labels.namespace }}/{{ $labels.cluster }} may miss samples. Its condition AnswersComplete has the remedy."
          runbook_url: docs/how-to/answers.md
  - name: m3db-backups
    rules:
      - alert: M3DBBackupFailed
        expr: max by (namespace, cluster, work) (m3db_operator_cluster_backup_problem) == 1
        labels: {severity: warning}
        annotations:
          summary: "The latest {{ $labels.work }} of {{ $labels.namespace }}/{{ $labels.cluster }} went wrong. Its status says why."
          runbook_url: docs/how-to/backups.md
      - alert: M3DBBackupOverdue
        expr: >-
          time() - max by (namespace, cluster) (m3db_operator_cluster_backup_due_seconds) > 6 * 3600
          unless max by (namespace, cluster) (m3db_operator_cluster_state{state="hibernating"})
        labels: {severity: warning}
        annotations:
          summary: "A backup of {{ $labels.namespace }}/{{ $labels.cluster }} has been due for over six hours."
          runbook_url: docs/how-to/backups.md
      - alert: M3DBBackupUnverified
        expr: time() - max by (namespace, cluster) (m3db_operator_cluster_backup_verification_due_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: "A verification of the backups of {{ $labels.namespace }}/{{ $labels.cluster }} has been due for over a day."
          runbook_url: docs/how-to/backups.md
  - name: m3db-tiers
    rules:
      - alert: M3DBEtcdHasNoQuorum
        expr: max by (namespace, cluster) (m3db_operator_cluster_etcd_has_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} has no quorum. Do not restart the nodes, which serve meanwhile."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBEtcdCertificatesEnding
        expr: max by (namespace, cluster) (m3db_operator_cluster_etcd_certificates_end_seconds > 0) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate of the etcd of {{ $labels.namespace }}/{{ $labels.cluster }} ends within 30 days. Approve any pending update."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBAggregatorsLackLeader
        expr: >-
          max by (namespace, cluster) (m3db_operator_cluster_aggregator_leaders) * 2
          < max by (namespace, cluster) (m3db_operator_cluster_desired_pods{tier="aggregators"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A pair of aggregators of {{ $labels.namespace }}/{{ $labels.cluster }} has no leader, so its windows are not stored."
          runbook_url: docs/reference/runbook.md
      - alert: M3DBTierDegraded
        expr: >-
          max by (namespace, cluster, tier) (m3db_operator_cluster_healthy_pods)
          < max by (namespace, cluster, tier) (m3db_operator_cluster_desired_pods)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has lacked a healthy pod of its {{ $labels.tier }} for an hour."
          runbook_url: docs/reference/runbook.md
  - name: m3db-disks
    rules:
      - alert: M3DBDiskFillingUp
        expr: >-
          predict_linear(max by (namespace, cluster, pod) (m3db_operator_cluster_volume_used_bytes)[6h:5m], 86400)
          > max by (namespace, cluster, pod) (m3db_operator_cluster_volume_size_bytes)
          and max by (namespace, cluster, pod) (m3db_operator_cluster_volume_used_bytes)
          > 0.5 * max by (namespace, cluster, pod) (m3db_operator_cluster_volume_size_bytes)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.pod }} will be full within a day, if it goes on filling as in the last six hours."
          runbook_url: docs/reference/alerts.md#m3dbdiskfillingup
      - alert: M3DBDiskAlmostFull
        expr: >-
          max by (namespace, cluster, pod) (m3db_operator_cluster_volume_used_bytes)
          > 0.9 * max by (namespace, cluster, pod) (m3db_operator_cluster_volume_size_bytes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.pod }} is over 90% full, and M3 stops when it cannot write."
          runbook_url: docs/reference/alerts.md#m3dbdiskalmostfull
  # From M3's own metrics, with the labels that the chart's PodMonitor gives them.
  - name: m3db-nodes
    rules:
      - alert: M3DBWritesFailing
        expr: >-
          sum by (namespace, cluster) (rate(coordinator_write_errors{code="5XX"}[5m]))
          > 0.01 * sum by (namespace, cluster) (rate(coordinator_write_success[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} fails over 1% of the remote writes that it gets."
          runbook_url: docs/reference/alerts.md#m3dbwritesfailing
      - alert: M3DBNodeRejectsWrites
        expr: >-
          sum by (namespace, cluster, pod) (rate(service_writeTaggedBatchRaw_errors[5m]))
          > 0.01 * sum by (namespace, cluster, pod) (rate(service_writeTaggedBatchRaw_success[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} rejects over 1% of the samples that it gets."
          runbook_url: docs/reference/alerts.md#m3dbnoderejectswrites
      - alert: M3DBCommitLogQueueFilling
        # The capacity counts batches, and M3 admits eight samples for each.
        expr: >-
          max by (namespace, cluster, pod) (max_over_time(commitlog_writes_queued[5m]))
          > 0.5 * 8 * max by (namespace, cluster, pod) (commitlog_writes_queue_capacity)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The commit log queue of {{ $labels.namespace }}/{{ $labels.pod }} is over half full, and a full one rejects writes."
          runbook_url: docs/reference/alerts.md#m3dbcommitlogqueuefilling
      - alert: M3DBTickSlow
        # A duration is reported only when the work ends, so this and the next look for work that does not.
        expr: >-
          sum by (namespace, cluster, pod) (rate(database_tick_duration_count[15m])) == 0
          and max by (namespace, cluster, pod) (database_bootstrapped) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has not finished a tick for 30 minutes."
          runbook_url: docs/reference/alerts.md#m3dbtickslow
      - alert: M3DBFlushSlow
        expr: >-
          sum by (namespace, cluster, pod) (rate(database_fs_data_snapshot_duration_count[15m])) == 0
          and max by (namespace, cluster, pod) (database_bootstrapped) == 1
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has not finished a flush and its snapshot for an hour."
          runbook_url: docs/reference/alerts.md#m3dbflushslow
      - alert: M3DBMemoryNearLimit
        expr: >-
          max by (namespace, cluster, pod) (process_resident_memory_bytes)
          > 0.9 * max by (namespace, cluster, pod) (m3db_operator_cluster_memory_limit_bytes)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses over 90% of its memory limit."
          runbook_url: docs/reference/alerts.md#m3dbmemorynearlimit
      - alert: M3DBAggregationsDropped
        expr: >-
          sum by (namespace, cluster) (rate(aggregator_addTimed_errors{role="leader"}[5m])) > 0
          or sum by (namespace, cluster) (rate(aggregator_addUntimed_errors{role="leader"}[5m])) > 0
          or sum by (namespace, cluster) (rate(aggregator_addForwarded_errors{role="leader"}[5m])) > 0
          or sum by (namespace, cluster) (rate(aggregator_client_buffer_message_dropped[5m])) > 0
          or sum by (namespace, cluster) (rate(aggregator_flush_handler_buffer_message_dropped[5m])) > 0
          or sum by (namespace, cluster) (rate(coordinator_downsampler_remote_aggregator_client_buffer_message_dropped[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} drops samples or results on their way through the aggregators."
          runbook_url: docs/reference/alerts.md#m3dbaggregationsdropped
      - alert: M3DBReindexDue
        expr: sum by (job, instance) (database_series_cold_writes) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has taken late samples. Queries miss any series that was new to a closed block, until kubectl m3db reindex."
          runbook_url: docs/how-to/answers.md#after-a-backfill
  - name: m3db-operator
    rules:
      - alert: M3DBOperatorHasNoLeader
        expr: absent(m3db_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator leads, so no cluster is managed or reported on.
          runbook_url: docs/reference/alerts.md#the-operators-own
      - alert: M3DBOperatorReconcilesFailing
        expr: sum(rate(m3db_operator_reconciles_total{result="failed"}[10m])) / sum(rate(m3db_operator_reconciles_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the operator's rounds fail.
          runbook_url: docs/reference/alerts.md#the-operators-own
      - alert: M3DBOperatorCallsFailing
        # Not http: a node that is down or starting fails its probes, which the alerts above cover.
        expr: >-
          sum by (client) (rate(m3db_operator_client_calls_total{client=~"kubernetes|etcd", result="failed"}[10m]))
          / sum by (client) (rate(m3db_operator_client_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than a quarter of the operator's calls to {{ $labels.client }} fail."
          runbook_url: docs/reference/alerts.md#the-operators-own
