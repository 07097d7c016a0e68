apiVersion: v2
name: m3db-cluster
description: An example of a chart that holds one M3DBCluster, named after the release
version: 0.1.0
