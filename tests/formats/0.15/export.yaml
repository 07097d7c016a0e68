---
apiVersion: operator.m3db.io/v1alpha1
kind: M3DBCluster
metadata:
  name: metrics
spec:
  configMapName: mine
  coordinator:
    image: quay.io/m3db/m3dbnode:v1.5.0
    replicas: 1
  dataDirVolumeClaimTemplate:
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
  image: quay.io/m3db/m3dbnode:v1.5.0
  isolationGroups:
  - name: a
    numInstances: 1
  - name: b
    numInstances: 1
  - name: c
    numInstances: 1
  namespaces:
  - name: metrics
    preset: 10s:2d
  numberOfShards: 12
  replicationFactor: 3
  rollout:
    trigger: Automatic
  securityContext: {}
---
apiVersion: v1
data:
  m3.yml: |
    coordinator: {}
    db:
      hostID: {resolver: file, file: {path: /etc/m3db/pod-identity/identity, timeout: 5m}}
      discovery:
        config:
          service:
            env: m3/metrics
            zone: embedded
            service: m3db
            cacheDir: /var/lib/m3kv
            etcdClusters: [{zone: embedded, endpoints: ["http://10.88.0.1:2379"]}]
kind: ConfigMap
metadata:
  name: mine
---
apiVersion: v1
data:
  format: "1"
  namespaces: >-
    CmIKB21ldHJpY3MSVwgBEAEYASABMicIgID4lJKlJxCAgMWLxtEBGIDgpZa7ESCA4KWWuxEoATCA8JLL3Qg4AUIKCAEQgIDFi8bRAWIAahAKAAoMCAESCAiAyK+gJRIAcgIIAg==
  placement: >-
    CrQCCkZ7Im5hbWUiOiJtZXRyaWNzLXJlcDAtMCIsInVpZCI6ImM4OGQyZDMyLWU1OGQtNDNlNC1hMDUyLWMzODJmMWZjODQwYSJ9EukBCkZ7Im5hbWUiOiJtZXRyaWNzLXJlcDAtMCIsInVpZCI6ImM4OGQyZDMyLWU1OGQtNDNlNC1hMDUyLWMzODJmMWZjODQwYSJ9EgFhGghlbWJlZGRlZCBkKiRtZXRyaWNzLXJlcDAtMC5tM2Ribm9kZS1tZXRyaWNzOjkwMDAyAhABMgQIARABMgQIAhABMgQIAxABMgQIBBABMgQIBRABMgQIBhABMgQIBxABMgQICBABMgQICRABMgQIChABMgQICxABQh9tZXRyaWNzLXJlcDAtMC5tM2Ribm9kZS1tZXRyaWNzSKhGUgAKtAIKRnsibmFtZSI6Im1ldHJpY3MtcmVwMS0wIiwidWlkIjoiNGE0NDJiOWItZDMwMS00MjcyLTgxNjItMTZlZjhiODE2ZDIxIn0S6QEKRnsibmFtZSI6Im1ldHJpY3MtcmVwMS0wIiwidWlkIjoiNGE0NDJiOWItZDMwMS00MjcyLTgxNjItMTZlZjhiODE2ZDIxIn0SAWIaCGVtYmVkZGVkIGQqJG1ldHJpY3MtcmVwMS0wLm0zZGJub2RlLW1ldHJpY3M6OTAwMDICEAEyBAgBEAEyBAgCEAEyBAgDEAEyBAgEEAEyBAgFEAEyBAgGEAEyBAgHEAEyBAgIEAEyBAgJEAEyBAgKEAEyBAgLEAFCH21ldHJpY3MtcmVwMS0wLm0zZGJub2RlLW1ldHJpY3NIqEZSAAq0AgpGeyJuYW1lIjoibWV0cmljcy1yZXAyLTAiLCJ1aWQiOiI2ODg0ZTQ5MS1hNDFiLTQzODAtYjUwNC01ZTA5MmEwZTQ3ODMifRLpAQpGeyJuYW1lIjoibWV0cmljcy1yZXAyLTAiLCJ1aWQiOiI2ODg0ZTQ5MS1hNDFiLTQzODAtYjUwNC01ZTA5MmEwZTQ3ODMifRIBYxoIZW1iZWRkZWQgZCokbWV0cmljcy1yZXAyLTAubTNkYm5vZGUtbWV0cmljczo5MDAwMgIQATIECAEQATIECAIQATIECAMQATIECAQQATIECAUQATIECAYQATIECAcQATIECAgQATIECAkQATIECAoQATIECAsQAUIfbWV0cmljcy1yZXAyLTAubTNkYm5vZGUtbWV0cmljc0ioRlIAEAMYDCAB
kind: ConfigMap
metadata:
  name: m3db-backup-metrics
