{{- $name := .Values.operator.name | quote -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  - {apiGroups: [operator.m3db.io], resources: [m3dbclusters], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {name: {{ $name }}}
  template:
    metadata:
      labels: {name: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: sleep
          # Any image in the lab has a shell.
          image: quay.io/m3db/m3dbnode:v1.5.0
          command: [sh, -c, "trap exit TERM; sleep 86400 & wait"]
