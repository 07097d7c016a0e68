{{- $name := include "m3db-operator.name" . -}}
{{- $watched := .Values.watchNamespace -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $watched) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $watched }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [operator.m3db.io]
    resources: [m3dbbackups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters/status, m3dbbackups/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch{{ if (include "m3db-operator.values" . | fromYaml).networkPolicies }}, create, patch, delete{{ end }}]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews{{ if not $watched }}, subjectaccessreviews{{ end }}]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  {{- if (include "m3db-operator.values" . | fromYaml).readSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch{{ if (include "m3db-operator.values" . | fromYaml).writeSecrets }}, create, patch{{ end }}]
  {{- end }}
  {{- if not $watched }}
  - apiGroups: [""]
    resources: [nodes, persistentvolumes]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $watched }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name | quote }}]
    verbs: [get, update]
  {{- if include "m3db-operator.asksKubelets" . }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}-stats]
    verbs: [create]
  {{- end }}
  {{- if $watched }}
  # To see whether the Go operator, which takes no lease, still runs beside us.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-leader
subjects:
  - kind: ServiceAccount
    name: {{ $name | quote }}
    namespace: {{ .Release.Namespace | quote }}
