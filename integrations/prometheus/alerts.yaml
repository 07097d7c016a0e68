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
      - alert: M3DBClusterStalled
        expr: max by (namespace, cluster) (m3db_operator_cluster_condition{condition="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} cannot go on without you. Its status says why."
      - alert: M3DBClusterDegraded
        expr: max by (namespace, cluster) (m3db_operator_cluster_state{state="yellow"}) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has had a replica down or moving for two hours."
      - alert: M3DBClusterWaitingForYou
        expr: max by (namespace, cluster) (m3db_operator_cluster_condition{condition=~"Ready|Reconciling|Stalled"}) == 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been paused, frozen or waiting for approval for six hours."
      - alert: M3DBShardMoveSlow
        expr: sum by (namespace, cluster) (m3db_operator_cluster_moving_shards) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been moving shards for six hours."
      - alert: M3DBRolloutFailed
        expr: max by (namespace, cluster) (m3db_operator_cluster_rollout_phase{phase=~"Failed|RollingBack|RolledBack"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "A rollout of {{ $labels.namespace }}/{{ $labels.cluster }} failed or was aborted."
      - alert: M3DBAnswersIncomplete
        # Without a placement the gauge is 0 too, which M3DBClusterUnavailable covers.
        expr: >-
          max by (namespace, cluster) (m3db_operator_cluster_condition{condition="AnswersComplete"}) == 0
          and max by (namespace, cluster) (m3db_operator_cluster_condition{condition="Available"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Queries to {{ $labels.namespace }}/{{ $labels.cluster }} may miss samples. Its condition AnswersComplete has the remedy."
  - name: m3db-backups
    rules:
      - alert: M3DBBackupFailed
        expr: max by (namespace, cluster, work) (m3db_operator_cluster_backup_problem) == 1
        labels: {severity: warning}
        annotations:
          summary: "The latest {{ $labels.work }} of {{ $labels.namespace }}/{{ $labels.cluster }} went wrong. Its status says why."
      - alert: M3DBBackupOverdue
        expr: time() - max by (namespace, cluster) (m3db_operator_cluster_backup_due_seconds) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A backup of {{ $labels.namespace }}/{{ $labels.cluster }} has been due for over six hours."
      - alert: M3DBBackupUnverified
        expr: time() - max by (namespace, cluster) (m3db_operator_cluster_backup_verification_due_seconds) > 86400
        labels: {severity: warning}
        annotations:
          summary: "A verification of the backups of {{ $labels.namespace }}/{{ $labels.cluster }} has been due for over a day."
  - name: m3db-tiers
    rules:
      - alert: M3DBEtcdHasNoQuorum
        expr: max by (namespace, cluster) (m3db_operator_cluster_etcd_has_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} has no quorum. Do not restart the nodes, which serve meanwhile."
      - alert: M3DBEtcdCertificatesEnding
        expr: max by (namespace, cluster) (m3db_operator_cluster_etcd_certificates_end_seconds > 0) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate of the etcd of {{ $labels.namespace }}/{{ $labels.cluster }} ends within 30 days. Approve any pending update."
      - alert: M3DBAggregatorsLackLeader
        expr: >-
          max by (namespace, cluster) (m3db_operator_cluster_aggregator_leaders) * 2
          < max by (namespace, cluster) (m3db_operator_cluster_desired_pods{tier="aggregators"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A pair of aggregators of {{ $labels.namespace }}/{{ $labels.cluster }} has no leader, so its windows are not stored."
      - alert: M3DBTierDegraded
        expr: >-
          max by (namespace, cluster, tier) (m3db_operator_cluster_healthy_pods)
          < max by (namespace, cluster, tier) (m3db_operator_cluster_desired_pods)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has lacked a healthy pod of its {{ $labels.tier }} for an hour."
  # From M3's own metrics, on port 9004 of each node.
  - name: m3db-nodes
    rules:
      - alert: M3DBReindexDue
        expr: sum by (job, instance) (database_series_cold_writes) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has taken late samples. Queries miss any series that was new to a closed block, until kubectl m3db reindex."
  - name: m3db-operator
    rules:
      - alert: M3DBOperatorHasNoLeader
        expr: absent(m3db_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator leads, so no cluster is managed or reported on.
      - alert: M3DBOperatorReconcilesFailing
        expr: sum(rate(m3db_operator_reconciles_total{result="failed"}[10m])) / sum(rate(m3db_operator_reconciles_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the operator's rounds fail.
      - alert: M3DBOperatorCallsFailing
        # Not http: a node that is down or starting fails its probes, which the alerts above cover.
        expr: >-
          sum by (client) (rate(m3db_operator_client_calls_total{client=~"kubernetes|etcd", result="failed"}[10m]))
          / sum by (client) (rate(m3db_operator_client_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than a quarter of the operator's calls to {{ $labels.client }} fail."
