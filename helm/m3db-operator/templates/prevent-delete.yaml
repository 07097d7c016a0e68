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
    # In the foreground, Kubernetes deletes the sets without waiting for the operator's finalizer.
    - expression: >-
        oldObject.?spec.?frozen.orValue(false) != true || request.?options.?propagationPolicy.orValue(
        'foregroundDeletion' in oldObject.metadata.?finalizers.orValue([]) ? 'Foreground' : '') != 'Foreground'
      message: spec.frozen is set, and a deletion in the foreground would stop the pods at once; set it to false first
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ printf "%s-namespace" $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  # With Fail, no namespace at all could be deleted while the CRD is missing.
  failurePolicy: Ignore
  paramKind: {apiVersion: operator.m3db.io/v1alpha1, kind: M3DBCluster}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
  validations:
    {{- range list "preventDelete" "frozen" }}
    - expression: params.?spec.?{{ . }}.orValue(false) != true
      messageExpression: >-
        'm3dbcluster/' + params.metadata.name + ' has spec.{{ . }} set, and its volumes would go too; set it to false first'
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ printf "%s-namespace" $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ printf "%s-namespace" $name | quote }}
  # Each cluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ printf "%s-crd" $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        resourceNames: [m3dbclusters.operator.m3db.io]
        operations: [DELETE]
  validations:
    # A CRD's resources are deleted past every policy, and a policy cannot look for them in all namespaces.
    - expression: oldObject.metadata.?annotations[?'operator.m3db.io/delete-all-clusters'].orValue('') == 'true'
      message: >-
        every M3DBCluster would go with the CRD; if you mean that, annotate it with
        operator.m3db.io/delete-all-clusters=true. This guard is uninstalled with the operator, so do not simply try again
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ printf "%s-crd" $name | quote }}
  labels: {{- include "m3db-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ printf "%s-crd" $name | quote }}
  validationActions: [Deny]
{{- end }}
