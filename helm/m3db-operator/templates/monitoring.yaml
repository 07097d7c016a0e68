{{- $values := include "m3db-operator.values" . | fromYaml -}}
{{- $name := include "m3db-operator.name" . -}}
{{- $ownLabels := include "m3db-operator.labels" . | fromYaml -}}
{{- if or $values.metricsService $values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "m3db-operator.selector" . | nindent 4 }}
    {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "m3db-operator.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
{{- if $values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) ($values.serviceMonitor.labels | default dict) $ownLabels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "m3db-operator.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      # Keeps `namespace` the cluster's, where Prometheus would put the operator's.
      honorLabels: true
      {{- with $values.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
{{- if $values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-clusters
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) ($values.podMonitor.labels | default dict) $ownLabels | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    {{- if $values.watchNamespace }}
    matchNames: [{{ quote $values.watchNamespace }}]
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchExpressions:
      - {key: operator.m3db.io/component, operator: In, values: [m3dbnode, coordinator, aggregator, etcd]}
      - {key: operator.m3db.io/cluster, operator: Exists}
  podMetricsEndpoints:
    {{- range list "debug" "coord-metrics" "agg-metrics" "etcd-metrics" }}
    - port: {{ . }}
      {{- with $values.podMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      relabelings:
        # Without the tier that follows the dot.
        - {sourceLabels: [__meta_kubernetes_pod_label_operator_m3db_io_cluster], regex: "([^.]+).*", targetLabel: cluster}
    {{- end }}
{{- end }}
{{- if $values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) ($values.prometheusRule.labels | default dict) $ownLabels | toYaml | nindent 4 }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with $values.prometheusRule.repositoryUrl }}
{{- range $group := $alerts.groups }}
{{- range $group.rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" $values.prometheusRule.repositoryUrl) .annotations.runbook_url) }}
{{- end }}
{{- end }}
{{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
