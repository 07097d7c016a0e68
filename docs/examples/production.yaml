# The whole stack: six nodes in three zones, each zone holding one full copy, with etcd, aggregators and a rule.
# Put in your own zones, and size the resources and the volumes for your load.
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata:
  name: production
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  # Neither of these two can change later. A group can have at most one node per shard.
  replicationFactor: 3
  numberOfShards: 256
  isolationGroups:
    - name: zone-a
      numInstances: 2
      nodeAffinityTerms:
        - {key: topology.kubernetes.io/zone, values: [zone-a]}
      usePodAntiAffinity: true
      podAffinityToplogyKey: kubernetes.io/hostname
    - name: zone-b
      numInstances: 2
      nodeAffinityTerms:
        - {key: topology.kubernetes.io/zone, values: [zone-b]}
      usePodAntiAffinity: true
      podAffinityToplogyKey: kubernetes.io/hostname
    - name: zone-c
      numInstances: 2
      nodeAffinityTerms:
        - {key: topology.kubernetes.io/zone, values: [zone-c]}
      usePodAntiAffinity: true
      podAffinityToplogyKey: kubernetes.io/hostname
  namespaces:
    - {name: recent, preset: "10s:2d"}
    - {name: downsampled, preset: "1m:40d"}
  aggregator:
    image: quay.io/m3db/m3aggregator:v1.5.0
    resources:
      requests: {cpu: "1", memory: 4Gi}
  rules:
    rollup:
      - name: requests
        filter: "__name__:http_requests_total"
        transform: Increase
        metricName: http_requests_by_route
        groupBy: [route]
        aggregations: [Sum]
        namespaces: [downsampled]
  containerResources:
    requests: {cpu: "4", memory: 32Gi}
    limits: {memory: 32Gi}
  dataDirVolumeClaimTemplate:
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 500Gi}
  # Set this to false for as long as a shrink takes.
  preventScaleDown: true
  # Deleting this resource by mistake then leaves the placement that the volumes belong to.
  keepEtcdDataOnDelete: true
