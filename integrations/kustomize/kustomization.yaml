# Teaches kustomize where an M3DBCluster names images, ConfigMaps and Secrets. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - m3dbcluster.yaml
