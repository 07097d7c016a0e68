apiVersion: v2
name: m3db-operator
description: A Kubernetes operator for M3DB, the distributed time-series database
type: application
version: 0.16.0
appVersion: v0.16.0
keywords: [m3db, operator, metrics]
