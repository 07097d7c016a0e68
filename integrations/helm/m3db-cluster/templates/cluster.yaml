apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
spec: {{- toYaml .Values.spec | nindent 2 }}
