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
{{- if $values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) ($values.prometheusRule.labels | default dict) $ownLabels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
