apiVersion: v1
name: m3db-operator
version: 0.14.0
description: For tests, a release shaped like the Go operator's. Its pod only sleeps.
