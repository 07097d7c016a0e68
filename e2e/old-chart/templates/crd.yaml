# A template with no resource policy: Helm deletes it if the next chart's templates lack it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: m3dbclusters.operator.m3db.io}
spec:
  group: operator.m3db.io
  scope: Namespaced
  names: {kind: M3DBCluster, plural: m3dbclusters}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
