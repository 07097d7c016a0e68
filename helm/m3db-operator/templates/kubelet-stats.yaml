{{- $name := include "m3db-operator.name" . -}}
{{- if include "m3db-operator.asksKubelets" . -}}
# Kubelets are not verified, so they get the token of this account, which can do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-stats
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-stats
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/stats]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-stats
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-stats
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-stats
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
