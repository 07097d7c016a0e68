# kustomize finds the images of initContainers, and of an analysis Job, by itself.
images:
  - {kind: M3DBCluster, path: spec/image}
  - {kind: M3DBCluster, path: "spec/sidecarContainers[]/image"}
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {kind: M3DBCluster, path: spec/configMapName}
      - {kind: M3DBCluster, path: spec/envVars/valueFrom/configMapKeyRef/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {kind: M3DBCluster, path: spec/imagePullSecrets/name}
      - {kind: M3DBCluster, path: spec/envVars/valueFrom/secretKeyRef/name}
