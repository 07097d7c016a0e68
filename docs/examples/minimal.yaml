# Three nodes that keep two days of metrics, on any Kubernetes with a default storage class.
# The operator runs their etcd too. Write and query at http://m3coordinator-metrics:7201.
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata:
  name: metrics
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  replicationFactor: 3
  numberOfShards: 24
  isolationGroups:
    - {name: a, numInstances: 1}
    - {name: b, numInstances: 1}
    - {name: c, numInstances: 1}
  namespaces:
    - {name: metrics, preset: "10s:2d"}
  dataDirVolumeClaimTemplate:
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 10Gi}
  # Without this, the pods ask for the capability SYS_RESOURCE, which many clusters refuse.
  securityContext: {}
