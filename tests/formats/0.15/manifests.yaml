# Between them, these set every field that goes into a revision. revisions.json has what 0.15 makes of them.
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata: {name: bare, namespace: m3}
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  replicationFactor: 3
  numberOfShards: 24
  isolationGroups: [{name: a, numInstances: 1}, {name: b, numInstances: 1}, {name: c, numInstances: 1}]
  etcdEndpoints: ["http://etcd-0.etcd:2379", "http://etcd-1.etcd:2379"]
  namespaces: [{name: metrics, preset: "10s:2d"}]
---
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata: {name: zones, namespace: m3}
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  replicationFactor: 3
  numberOfShards: 256
  isolationGroups:
    - name: a
      numInstances: 2
      nodeAffinityTerms: [{key: topology.kubernetes.io/zone, values: [zone-a]}]
      usePodAntiAffinity: true
      podAffinityToplogyKey: kubernetes.io/hostname
    - name: b
      numInstances: 2
      nodeAffinityTerms: [{key: topology.kubernetes.io/zone, values: [zone-b]}, {key: pool, values: [m3, spare]}]
      storageClassName: fast
      containerResources: {limits: {memory: 64Gi}}
    - name: c
      numInstances: 2
      usePodAntiAffinity: true
      podAffinityTopologyKey: rack
      tolerations: [{key: spot, operator: Exists}]
  etcdEndpoints: ["http://etcd-0.etcd:2379"]
  namespaces: [{name: recent, preset: "10s:2d"}, {name: downsampled, preset: "1m:40d"}]
  containerResources: {requests: {cpu: 1500m, memory: 32Gi}, limits: {memory: 32Gi}}
  dataDirVolumeClaimTemplate: {spec: {storageClassName: standard, resources: {requests: {storage: 500Gi}}}}
  securityContext: {}
  coordinator: {image: "quay.io/m3db/m3coordinator:v1.5.0"}
  runtimeOptions: {writeConsistencyLevel: all}
---
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata: {name: everything, namespace: m3}
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  imagePullPolicy: Always
  imagePullSecrets: [{name: registry}]
  replicationFactor: 1
  numberOfShards: 8
  zone: east
  isolationGroups: [{name: a, numInstances: 2}]
  etcdEndpoints: ["https://etcd-0.etcd:2379"]
  etcd: {tlsSecretName: etcd-client}
  namespaces: [{name: metrics, preset: "10s:2d"}]
  enableCarbonIngester: true
  labels: {team: observability}
  annotations: {example.com/owner: observability}
  podMetadata: {labels: {tier: database}, annotations: {prometheus.io/scrape: "true"}}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  envVars: [{name: GOGC, value: "50"}, {name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}]
  priorityClassName: high
  serviceAccountName: m3db
  tolerations: [{key: m3, operator: Equal, value: "true", effect: NoSchedule}]
  podSecurityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  initContainers: [{name: sysctl, image: busybox, command: [sysctl, -w, vm.max_map_count=3000000]}]
  initVolumes: [{name: scripts, configMap: {name: scripts}}]
  sidecarContainers: [{name: exporter, image: exporter, ports: [{containerPort: 9100}]}]
  sidecarVolumes: [{name: scratch, emptyDir: {}}]
  configOverrides: {db: {logging: {level: warn}}}
  podTemplate:
    spec:
      automountServiceAccountToken: false
      containers: [{name: m3dbnode, volumeMounts: [{name: tmp, mountPath: /tmp}]}]
      volumes: [{name: tmp, emptyDir: {}}]
  coordinator:
    image: quay.io/m3db/m3coordinator:v1.5.0
    replicas: 3
    resources: {requests: {cpu: 500m}}
    configOverrides: {logging: {level: warn}}
---
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata: {name: own-config, namespace: m3}
spec:
  image: quay.io/m3db/m3dbnode:v1.5.0
  replicationFactor: 1
  numberOfShards: 8
  isolationGroups: [{name: a, numInstances: 1}]
  configMapName: mine
  namespaces: [{name: metrics, preset: "10s:2d"}]
  coordinator: {image: "quay.io/m3db/m3coordinator:v1.5.0"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: mine, namespace: m3}
data:
  m3.yml: |
    coordinator: {}
    db:
      hostID: {resolver: file, file: {path: /etc/m3db/pod-identity/identity, timeout: 5m}}
      discovery:
        config:
          service:
            env: m3/own-config
            zone: embedded
            service: m3db
            cacheDir: /var/lib/m3kv
            etcdClusters: [{zone: embedded, endpoints: ["http://etcd-0.etcd:2379"]}]
