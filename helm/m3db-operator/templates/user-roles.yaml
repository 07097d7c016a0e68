{{- $values := include "m3db-operator.values" . | fromYaml -}}
{{- $name := include "m3db-operator.name" . -}}
{{- if and $values.aggregateRoles (not $values.watchNamespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "m3db-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters, m3dbclusters/scale, m3dbclusters/status, m3dbbackups, m3dbbackups/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- include "m3db-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Not status, which holds a rollout's progress and is the operator's alone to write.
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters, m3dbclusters/scale, m3dbbackups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
