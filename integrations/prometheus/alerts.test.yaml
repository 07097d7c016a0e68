# promtool test rules integrations/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a red cluster, across a change of leader
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="bad", state="red", pod="a"}'
        values: 1x2 stale
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="bad", state="red", pod="b"}'
        values: _x3 1x10
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="good", state="green"}'
        values: 1x10
    alert_rule_test:
      - {alertname: M3DBClusterUnavailable, eval_time: 4m}
      - alertname: M3DBClusterUnavailable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: m3, cluster: bad}
            exp_annotations:
              summary: m3/bad has shards without a majority of serving replicas.
              runbook_url: docs/reference/runbook.md

  - name: a stall
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Stalled"}'
        values: 1x10
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="good", condition="Stalled"}'
        values: 0x10
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="good", condition="Ready"}'
        values: 1x10
    alert_rule_test:
      - {alertname: M3DBClusterStalled, eval_time: 4m}
      - alertname: M3DBClusterStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: m3/bad cannot go on without you. Its status says why.
              runbook_url: docs/reference/runbook.md

  - name: yellow for long, and for the length of a restart
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="bad", state="yellow"}'
        values: 1x130
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="good", state="yellow"}'
        values: 1x30 stale
    alert_rule_test:
      - {alertname: M3DBClusterDegraded, eval_time: 1h}
      - alertname: M3DBClusterDegraded
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: m3/bad has had a replica down or moving for two hours.
              runbook_url: docs/reference/runbook.md

  - name: held, as opposed to busy
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Ready"}'
        values: 0x400
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Available"}'
        values: 1x400
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Reconciling"}'
        values: 0x400
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Stalled"}'
        values: 0x400
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="busy", condition="Ready"}'
        values: 0x400
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="busy", condition="Reconciling"}'
        values: 1x400
    alert_rule_test:
      - {alertname: M3DBClusterWaitingForYou, eval_time: 5h}
      - alertname: M3DBClusterWaitingForYou
        eval_time: 365m
        exp_alerts:
          - exp_labels: {severity: info, namespace: m3, cluster: bad}
            exp_annotations:
              summary: m3/bad has been paused, frozen or waiting for approval for six hours.
              runbook_url: docs/reference/runbook.md

  - name: a move that does not end, and one that does
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_moving_shards{namespace="m3", cluster="bad", group="a"}'
        values: 4x400
      - series: 'm3db_operator_cluster_moving_shards{namespace="m3", cluster="good", group="a"}'
        values: 4x100 0x300
    alert_rule_test:
      - {alertname: M3DBShardMoveSlow, eval_time: 5h}
      - alertname: M3DBShardMoveSlow
        eval_time: 365m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: m3/bad has been moving shards for six hours.
              runbook_url: docs/reference/runbook.md

  - name: a rollback, as opposed to a pause
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_rollout_phase{namespace="m3", cluster="bad", phase="RollingBack"}'
        values: 0 0 1 1
      - series: 'm3db_operator_cluster_rollout_phase{namespace="m3", cluster="good", phase="Paused"}'
        values: 1x3
    alert_rule_test:
      - {alertname: M3DBRolloutFailed, eval_time: 1m}
      - alertname: M3DBRolloutFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: A rollout of m3/bad failed or was aborted.
              runbook_url: docs/reference/runbook.md

  - name: a standby that never takes over
    interval: 1m
    input_series:
      - series: 'm3db_operator_leader{pod="a"}'
        values: 1x10 stale
      - series: 'm3db_operator_leader{pod="b"}'
        values: 0x30
    alert_rule_test:
      - {alertname: M3DBOperatorHasNoLeader, eval_time: 10m}
      - {alertname: M3DBOperatorHasNoLeader, eval_time: 14m}
      - alertname: M3DBOperatorHasNoLeader
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the operator leads, so no cluster is managed or reported on.
              runbook_url: docs/reference/alerts.md#the-operators-own

  - name: a few rounds fail, and then half
    interval: 1m
    input_series:
      - series: 'm3db_operator_reconciles_total{result="ok"}'
        values: 0+10x60
      - series: 'm3db_operator_reconciles_total{result="failed"}'
        values: 0+1x30 40+10x30
    alert_rule_test:
      - {alertname: M3DBOperatorReconcilesFailing, eval_time: 30m}
      - alertname: M3DBOperatorReconcilesFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than a quarter of the operator's rounds fail.
              runbook_url: docs/reference/alerts.md#the-operators-own

  - name: etcd fails, while lost races and failed probes do not count
    interval: 1m
    input_series:
      - series: 'm3db_operator_client_calls_total{client="etcd", result="ok"}'
        values: 0+10x30
      - series: 'm3db_operator_client_calls_total{client="etcd", result="failed"}'
        values: 0+10x30
      - series: 'm3db_operator_client_calls_total{client="kubernetes", result="stale"}'
        values: 0+10x30
      - series: 'm3db_operator_client_calls_total{client="http", result="failed"}'
        values: 0+10x30
    alert_rule_test:
      - {alertname: M3DBOperatorCallsFailing, eval_time: 10m}
      - alertname: M3DBOperatorCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, client: etcd}
            exp_annotations:
              summary: More than a quarter of the operator's calls to etcd fail.
              runbook_url: docs/reference/alerts.md#the-operators-own

  - name: doubtful answers, as opposed to a receiver's restart or a cluster that is down
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="AnswersComplete"}'
        values: 0x70
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="bad", condition="Available"}'
        values: 1x70
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="grown", condition="AnswersComplete"}'
        values: 0x20 1x50
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="grown", condition="Available"}'
        values: 1x70
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="down", condition="AnswersComplete"}'
        values: 0x70
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="down", condition="Available"}'
        values: 0x70
    alert_rule_test:
      - {alertname: M3DBAnswersIncomplete, eval_time: 55m}
      - alertname: M3DBAnswersIncomplete
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: Queries to m3/bad may miss samples. Its condition AnswersComplete has the remedy.
              runbook_url: docs/how-to/answers.md

  - name: late samples, until the node restarts
    interval: 1m
    input_series:
      - series: 'database_series_cold_writes{job="m3", instance="a:9004", namespace="metrics"}'
        values: 0x4 90x85 0x10
      - series: 'database_series_cold_writes{job="m3", instance="b:9004", namespace="metrics"}'
        values: 0x100
    alert_rule_test:
      - {alertname: M3DBReindexDue, eval_time: 1h}
      - alertname: M3DBReindexDue
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: info, job: m3, instance: "a:9004"}
            exp_annotations:
              summary: a:9004 has taken late samples. Queries miss any series that was new to a closed block, until kubectl m3db reindex.
              runbook_url: docs/how-to/answers.md#after-a-backfill
      - {alertname: M3DBReindexDue, eval_time: 95m}

  - name: an etcd without a quorum, and one that holds an election
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_etcd_has_leader{namespace="m3", cluster="bad"}'
        values: 0x10
      - series: 'm3db_operator_cluster_etcd_has_leader{namespace="m3", cluster="good"}'
        values: 0 1x9
    alert_rule_test:
      - {alertname: M3DBEtcdHasNoQuorum, eval_time: 4m}
      - alertname: M3DBEtcdHasNoQuorum
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: m3, cluster: bad}
            exp_annotations:
              summary: The etcd of m3/bad has no quorum. Do not restart the nodes, which serve meanwhile.
              runbook_url: docs/reference/runbook.md

  - name: certificates with 29 and with 31 days left
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_etcd_certificates_end_seconds{namespace="m3", cluster="bad"}'
        values: 2505600x70
      - series: 'm3db_operator_cluster_etcd_certificates_end_seconds{namespace="m3", cluster="good"}'
        values: 2678400x70
    alert_rule_test:
      - {alertname: M3DBEtcdCertificatesEnding, eval_time: 50m}
      - alertname: M3DBEtcdCertificatesEnding
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: A certificate of the etcd of m3/bad ends within 30 days. Approve any pending update.
              runbook_url: docs/reference/runbook.md

  - name: two pairs with one leader, and with two
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_aggregator_leaders{namespace="m3", cluster="bad"}'
        values: 1x15
      - series: 'm3db_operator_cluster_desired_pods{namespace="m3", cluster="bad", tier="aggregators"}'
        values: 4x15
      - series: 'm3db_operator_cluster_aggregator_leaders{namespace="m3", cluster="good"}'
        values: 2x15
      - series: 'm3db_operator_cluster_desired_pods{namespace="m3", cluster="good", tier="aggregators"}'
        values: 4x15
    alert_rule_test:
      - {alertname: M3DBAggregatorsLackLeader, eval_time: 9m}
      - alertname: M3DBAggregatorsLackLeader
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: m3, cluster: bad}
            exp_annotations:
              summary: A pair of aggregators of m3/bad has no leader, so its windows are not stored.
              runbook_url: docs/reference/runbook.md

  - name: one tier that lacks a pod, beside one that is whole
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_healthy_pods{namespace="m3", cluster="bad", tier="etcd"}'
        values: 2x70
      - series: 'm3db_operator_cluster_desired_pods{namespace="m3", cluster="bad", tier="etcd"}'
        values: 3x70
      - series: 'm3db_operator_cluster_healthy_pods{namespace="m3", cluster="bad", tier="aggregators"}'
        values: 2x70
      - series: 'm3db_operator_cluster_desired_pods{namespace="m3", cluster="bad", tier="aggregators"}'
        values: 2x70
    alert_rule_test:
      - {alertname: M3DBTierDegraded, eval_time: 50m}
      - alertname: M3DBTierDegraded
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad, tier: etcd}
            exp_annotations:
              summary: m3/bad has lacked a healthy pod of its etcd for an hour.
              runbook_url: docs/reference/runbook.md

  - name: a verification that found damage, beside a backup that went well
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_backup_problem{namespace="m3", cluster="bad", work="verification"}'
        values: 0 1x5
      - series: 'm3db_operator_cluster_backup_problem{namespace="m3", cluster="bad", work="backup"}'
        values: 0x6
    alert_rule_test:
      - {alertname: M3DBBackupFailed, eval_time: 0m}
      - alertname: M3DBBackupFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad, work: verification}
            exp_annotations:
              summary: The latest verification of m3/bad went wrong. Its status says why.
              runbook_url: docs/how-to/backups.md

  - name: schedules that stand still, beside ones that keep up
    interval: 5m
    input_series:
      - series: 'm3db_operator_cluster_backup_due_seconds{namespace="m3", cluster="bad"}'
        values: 3600x320
      - series: 'm3db_operator_cluster_backup_due_seconds{namespace="m3", cluster="good"}'
        values: 3600+300x320
      - series: 'm3db_operator_cluster_backup_verification_due_seconds{namespace="m3", cluster="bad"}'
        values: 3600x320
      - series: 'm3db_operator_cluster_backup_verification_due_seconds{namespace="m3", cluster="good"}'
        values: 3600+300x320
    alert_rule_test:
      - {alertname: M3DBBackupOverdue, eval_time: 6h}
      - alertname: M3DBBackupOverdue
        eval_time: 8h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: A backup of m3/bad has been due for over six hours.
              runbook_url: docs/how-to/backups.md
      - {alertname: M3DBBackupUnverified, eval_time: 24h}
      - alertname: M3DBBackupUnverified
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: bad}
            exp_annotations:
              summary: A verification of the backups of m3/bad has been due for over a day.
              runbook_url: docs/how-to/backups.md

  - name: disk filling up
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_volume_used_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 60+0.03x480
      - series: 'm3db_operator_cluster_volume_size_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 100x480
      - series: 'm3db_operator_cluster_volume_used_bytes{namespace="m3", cluster="c", pod="steady"}'
        values: 85x480
      - series: 'm3db_operator_cluster_volume_size_bytes{namespace="m3", cluster="c", pod="steady"}'
        values: 100x480
      - series: 'm3db_operator_cluster_volume_used_bytes{namespace="m3", cluster="c", pod="new"}'
        values: 0+0.1x480
      - series: 'm3db_operator_cluster_volume_size_bytes{namespace="m3", cluster="c", pod="new"}'
        values: 100x480
    alert_rule_test:
      - {alertname: M3DBDiskFillingUp, eval_time: 50m}
      - alertname: M3DBDiskFillingUp
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: The volume of m3/bad will be full within a day, if it goes on filling as in the last six hours.
              runbook_url: docs/reference/alerts.md#m3dbdiskfillingup

  - name: disk almost full
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_volume_used_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 91x10
      - series: 'm3db_operator_cluster_volume_size_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 100x10
      - series: 'm3db_operator_cluster_volume_used_bytes{namespace="m3", cluster="c", pod="good"}'
        values: 89x10
      - series: 'm3db_operator_cluster_volume_size_bytes{namespace="m3", cluster="c", pod="good"}'
        values: 100x10
    alert_rule_test:
      - {alertname: M3DBDiskAlmostFull, eval_time: 4m}
      - alertname: M3DBDiskAlmostFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: The volume of m3/bad is over 90% full, and M3 stops when it cannot write.
              runbook_url: docs/reference/alerts.md#m3dbdiskalmostfull

  - name: writes failing
    interval: 1m
    input_series:
      - series: 'coordinator_write_errors{namespace="m3", cluster="c", pod="a", code="5XX"}'
        values: 0+2x30
      - series: 'coordinator_write_success{namespace="m3", cluster="c", pod="a"}'
        values: 0+100x30
      - series: 'coordinator_write_errors{namespace="m3", cluster="good", code="4XX"}'
        values: 0+50x30
      - series: 'coordinator_write_success{namespace="m3", cluster="good"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: M3DBWritesFailing, eval_time: 9m}
      - alertname: M3DBWritesFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: m3, cluster: c}
            exp_annotations:
              summary: m3/c fails over 1% of the remote writes that it gets.
              runbook_url: docs/reference/alerts.md#m3dbwritesfailing

  - name: node rejects writes
    interval: 1m
    input_series:
      - series: 'service_writeTaggedBatchRaw_errors{namespace="m3", cluster="c", pod="bad"}'
        values: 0+2x30
      - series: 'service_writeTaggedBatchRaw_success{namespace="m3", cluster="c", pod="bad"}'
        values: 0+100x30
      - series: 'service_writeTaggedBatchRaw_errors{namespace="m3", cluster="c", pod="good"}'
        values: 0+2x30
      - series: 'service_writeTaggedBatchRaw_success{namespace="m3", cluster="c", pod="good"}'
        values: 0+1000x30
    alert_rule_test:
      - {alertname: M3DBNodeRejectsWrites, eval_time: 9m}
      - alertname: M3DBNodeRejectsWrites
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: m3/bad rejects over 1% of the samples that it gets.
              runbook_url: docs/reference/alerts.md#m3dbnoderejectswrites

  - name: commit log queue filling
    interval: 1m
    input_series:
      - series: 'commitlog_writes_queued{namespace="m3", cluster="c", pod="bad"}'
        values: 2100x30
      - series: 'commitlog_writes_queue_capacity{namespace="m3", cluster="c", pod="bad"}'
        values: 512x30
      - series: 'commitlog_writes_queued{namespace="m3", cluster="c", pod="good"}'
        values: 2000x30
      - series: 'commitlog_writes_queue_capacity{namespace="m3", cluster="c", pod="good"}'
        values: 512x30
    alert_rule_test:
      - {alertname: M3DBCommitLogQueueFilling, eval_time: 9m}
      - alertname: M3DBCommitLogQueueFilling
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: The commit log queue of m3/bad is over half full, and a full one rejects writes.
              runbook_url: docs/reference/alerts.md#m3dbcommitlogqueuefilling

  - name: tick slow
    interval: 1m
    input_series:
      - series: 'database_tick_duration_count{namespace="m3", cluster="c", pod="bad"}'
        values: 0+1x5 5x60
      - series: 'database_bootstrapped{namespace="m3", cluster="c", pod="bad"}'
        values: 1x70
      - series: 'database_tick_duration_count{namespace="m3", cluster="c", pod="good"}'
        values: 0+1x70
      - series: 'database_bootstrapped{namespace="m3", cluster="c", pod="good"}'
        values: 1x70
      - series: 'database_tick_duration_count{namespace="m3", cluster="c", pod="starting"}'
        values: 0x70
      - series: 'database_bootstrapped{namespace="m3", cluster="c", pod="starting"}'
        values: 0x70
    alert_rule_test:
      - {alertname: M3DBTickSlow, eval_time: 30m}
      - alertname: M3DBTickSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: m3/bad has not finished a tick for 30 minutes.
              runbook_url: docs/reference/alerts.md#m3dbtickslow

  - name: flush slow
    interval: 1m
    input_series:
      - series: 'database_fs_data_snapshot_duration_count{namespace="m3", cluster="c", pod="bad"}'
        values: 0+1x5 5x90
      - series: 'database_bootstrapped{namespace="m3", cluster="c", pod="bad"}'
        values: 1x90
      - series: 'database_fs_data_snapshot_duration_count{namespace="m3", cluster="c", pod="good"}'
        values: 0+1x90
      - series: 'database_bootstrapped{namespace="m3", cluster="c", pod="good"}'
        values: 1x90
    alert_rule_test:
      - {alertname: M3DBFlushSlow, eval_time: 60m}
      - alertname: M3DBFlushSlow
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: m3/bad has not finished a flush and its snapshot for an hour.
              runbook_url: docs/reference/alerts.md#m3dbflushslow

  - name: memory near limit
    interval: 1m
    input_series:
      - series: 'process_resident_memory_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 91x30
      - series: 'm3db_operator_cluster_memory_limit_bytes{namespace="m3", cluster="c", pod="bad"}'
        values: 100x30
      - series: 'process_resident_memory_bytes{namespace="m3", cluster="c", pod="good"}'
        values: 89x30
      - series: 'm3db_operator_cluster_memory_limit_bytes{namespace="m3", cluster="c", pod="good"}'
        values: 100x30
      - series: 'process_resident_memory_bytes{namespace="m3", cluster="c", pod="unlimited"}'
        values: 999x30
    alert_rule_test:
      - {alertname: M3DBMemoryNearLimit, eval_time: 14m}
      - alertname: M3DBMemoryNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c, pod: bad}
            exp_annotations:
              summary: m3/bad uses over 90% of its memory limit.
              runbook_url: docs/reference/alerts.md#m3dbmemorynearlimit

  - name: aggregations dropped
    interval: 1m
    input_series:
      - series: 'aggregator_addTimed_errors{namespace="m3", cluster="c", pod="a", role="leader"}'
        values: 0+1x30
      - series: 'aggregator_addTimed_errors{namespace="m3", cluster="good", role="non_leader"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: M3DBAggregationsDropped, eval_time: 14m}
      - alertname: M3DBAggregationsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: m3, cluster: c}
            exp_annotations:
              summary: m3/c drops samples or results on their way through the aggregators.
              runbook_url: docs/reference/alerts.md#m3dbaggregationsdropped

  - name: a window and a hibernation wait for nobody
    interval: 1m
    input_series:
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="c", condition="Ready"}'
        values: 0x480
      - series: 'm3db_operator_cluster_blockers{namespace="m3", cluster="c", gate="WindowOpen"}'
        values: 1x480
      - series: 'm3db_operator_cluster_condition{namespace="m3", cluster="asleep", condition="Ready"}'
        values: 0x480
      - series: 'm3db_operator_cluster_blockers{namespace="m3", cluster="asleep", gate="NotHibernating"}'
        values: 1x480
      - series: 'm3db_operator_cluster_backup_due_seconds{namespace="m3", cluster="asleep"}'
        values: 0x480
      - series: 'm3db_operator_cluster_state{namespace="m3", cluster="asleep", state="hibernating"}'
        values: 1x480
    alert_rule_test:
      - {alertname: M3DBClusterWaitingForYou, eval_time: 7h}
      - {alertname: M3DBBackupOverdue, eval_time: 7h}
