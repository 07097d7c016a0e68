# The M3DBCluster's spec. A manifest, such as docs/examples/minimal.yaml, serves as a values file.
spec:
  rollout:
    # Otherwise `helm upgrade --wait` waits for someone to approve the update.
    trigger: Automatic
