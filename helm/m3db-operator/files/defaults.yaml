# Written by scripts/generate from values.yaml. Do not edit.
operator:
  name: m3db-operator
image:
  repository: ""
  tag: ""
  pullPolicy: ""
imagePullSecrets: []
environment: production
replicas: 2
watchNamespace: ""
readSecrets: true
writeSecrets: true
networkPolicies: false
crd:
  install: true
analysis:
  allowedHosts: []
diskUse:
  enabled: true
  intervalSeconds: 60
aggregateRoles: true
metricsService: true
serviceMonitor:
  enabled: false
  interval: ""
  labels: {}
podMonitor:
  enabled: false
  interval: ""
  labels: {}
prometheusRule:
  enabled: false
  repositoryUrl: ""
  labels: {}
preventDeletePolicy: true
extraArgs: []
extraEnv: []
resources:
  requests:
    cpu: 10m
    memory: 32Mi
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
topologySpreadConstraints: []
