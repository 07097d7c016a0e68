# A cluster for a namespace that enforces the Pod Security level `restricted`. Its etcd takes the same settings.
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
      resources:
        requests: {storage: 10Gi}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65534
    fsGroup: 65534
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  # Without SYS_RESOURCE, M3 keeps the machine's limit on open files.
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  configOverrides:
    db:
      logging: {level: warn}
  podTemplate:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: m3dbnode
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {operator.m3db.io/cluster: metrics}
