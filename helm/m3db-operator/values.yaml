operator:
  # Names the Deployment, its service account, its roles and its Lease.
  name: m3db-operator

image:
  # Empty means the one that this release was pushed to. Name another if you have copied the image there.
  repository: ""
  # Empty means this release's image, which a released chart names by its digest.
  tag: ""
  # Empty follows Kubernetes' default.
  pullPolicy: ""

# Secrets for pulling the image, as in [{name: my-registry}].
imagePullSecrets: []

# A label on the operator's metrics.
environment: production

# One replica leads and the others stand by.
replicas: 2

# Manage clusters in this Kubernetes namespace alone, under a Role in place of the ClusterRole.
# Empty means every namespace.
watchNamespace: ""

# Let the operator read Secrets. It reads only those that a cluster names, in that cluster's namespace, and its own.
readSecrets: true
# Let it write them too, if it may read them. It writes only the two that hold a managed etcd's certificates, and
# without both values a managed etcd is refused.
writeSecrets: true

# Let the operator write the NetworkPolicy of spec.networkPolicy. Policies add up, so with it a tenant can open the
# database's ports in a namespace that you have closed.
networkPolicies: false

# Install the CRDs. A Kubernetes has only one of each, so turn this off in every further release, such as one for each namespace.
crd:
  install: true

analysis:
  # What a rollout's analysis may reach besides the Services of its own namespace. Every tenant can send requests there,
  # and read the answers. Each is a host, *.domain or *, with an optional port, as in [prometheus.monitoring:9090].
  allowedHosts: []

diskUse:
  # Ask the kubelets how full the volumes are. Has no effect under watchNamespace.
  enabled: true
  intervalSeconds: 60

# Let Kubernetes' view, edit and admin roles cover M3DBClusters and M3DBBackups. Has no effect under watchNamespace.
aggregateRoles: true

# A Service in front of every replica's /metrics. A ServiceMonitor brings it regardless.
metricsService: true

# For the Prometheus Operator, whose CRDs must be there. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  # Empty follows Prometheus' own.
  interval: ""
  labels: {}
# Scrapes M3 itself: the nodes, coordinators, aggregators and managed etcd of every cluster.
podMonitor:
  enabled: false
  interval: ""
  labels: {}
prometheusRule:
  enabled: false
  # Where your people read this repository. It goes before the path in each alert's runbook_url.
  repositoryUrl: ""
  labels: {}

# The cluster-wide admission policies that refuse to delete the CRD, and a cluster or its namespace against
# spec.preventDelete or spec.frozen.
preventDeletePolicy: true

# More flags for the operator, as in [-debug].
extraArgs: []

# More environment variables, as in a container's `env`.
extraEnv: []

# The operator's requests and limits. These cover 100 settled clusters of three nodes.
resources:
  requests:
    cpu: 10m
    memory: 32Mi

# More labels and annotations on the operator's pods.
podLabels: {}
podAnnotations: {}

# The pod's security context. Where the platform assigns IDs, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile:
    type: RuntimeDefault

# The container's security context.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Scheduling, as in a pod's spec.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Empty prefers, but does not require, a different zone and a different node for each replica.
topologySpreadConstraints: []
