{{- if (include "m3db-operator.values" . | fromYaml).preventDeletePolicy }}
{{- $name := printf "%s.%s.prevent-delete" (include "m3db-operator.name" .) .Release.Namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [operator.m3db.io]
        apiVersions: ["*"]
        resources: [m3dbclusters]
        operations: [DELETE]
  validations:
    - expression: "!has(oldObject.spec) || !has(oldObject.spec.preventDelete) || oldObject.spec.preventDelete != true"
      message: spec.preventDelete is set; set it to false first
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
{{- end }}
