# Written by scripts/generate from src/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: m3dbbackups.operator.m3db.io
spec:
  group: operator.m3db.io
  names:
    kind: M3DBBackup
    plural: m3dbbackups
    singular: m3dbbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.verifiedAt
      name: Verified
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One backup of an M3DBCluster, to the destination in its spec.backup. Deleting
          this leaves the bucket alone.
        properties:
          spec:
            description: A request to back up a cluster.
            properties:
              cluster:
                description: The M3DBCluster, in the same namespace. Immutable.
                maxLength: 47
                minLength: 1
                pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
            required:
            - cluster
            type: object
          status:
            default:
              message: >-
                no operator has taken it up; spec.cluster must name an M3DBCluster of this
                namespace
              phase: Pending
            description: How far the backup has come.
            properties:
              bytes:
                description: The size of their files.
                format: int64
                type: integer
              clusterUid:
                description: The UID of the cluster that it is of.
                type: string
              conditions:
                description: "`Ready` is true while it can be restored, as far as is known. `Verified` says whether that was proven."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    lastUpdateTime:
                      description: When anything here last changed.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it was judged against.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in a word that scripts can match.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: The condition's name.
                      type: string
                  type: object
                type: array
              copiedNodes:
                description: Those that are copied.
                minimum: 0
                type: integer
              destination:
                description: Where it is kept.
                type: string
              endedAt:
                description: When it completed or failed.
                type: string
              endpoint:
                description: The endpoint of its store.
                type: string
              group:
                description: The only isolation group that it holds, if `spec.backup.group` was set.
                type: string
              message:
                description: What it is doing or waiting for, or why it failed.
                type: string
              nodes:
                description: The nodes to copy.
                minimum: 0
                type: integer
              phase:
                description: "`Pending`, `Running`, `Completed` or `Failed`; `Expired` once `keep` has taken it from the bucket."
                enum:
                - Pending
                - Running
                - Completed
                - Failed
                - Expired
                type: string
              steps:
                description: The operator's notes on its Jobs, and once it has completed on what was pruned.
                items:
                  properties:
                    attempt:
                      description: A digest of the circumstances of its last try.
                      type: string
                    failures:
                      description: How often it has failed.
                      minimum: 0
                      type: integer
                    key:
                      description: A digest of what the Job has to do.
                      type: string
                    report:
                      description: What its last try reported.
                      properties:
                        bytes:
                          description: The size of the files.
                          format: int64
                          type: integer
                        name:
                          description: The hash of a node's part of a backup, or the name of a backup.
                          type: string
                        problem:
                          description: Why it failed.
                          properties:
                            kind:
                              description: "`Passing` may go away by itself, `Refused` needs a correction, and `Damaged` says that a backup is not whole."
                              enum:
                              - Passing
                              - Refused
                              - Damaged
                              type: string
                            message:
                              description: What went wrong.
                              type: string
                          type: object
                        series:
                          description: How many sample series were compared.
                          minimum: 0
                          type: integer
                        spared:
                          description: The older backups that stay all the same.
                          items:
                            type: string
                          type: array
                        time:
                          description: >-
                            A backup's recorded time, or that of the oldest one that `keep` keeps, in Unix
                            seconds.
                          format: int64
                          type: integer
                        uploadedBytes:
                          description: The bytes that the bucket did not have yet.
                          format: int64
                          type: integer
                        warning:
                          description: Why a backup that completed did not prune.
                          type: string
                      type: object
                    retryAt:
                      description: When it may be tried again, in Unix seconds.
                      format: int64
                      type: integer
                  type: object
                type: array
              time:
                description: >-
                  The recorded time. The backup holds every sample that was acknowledged before
                  it.
                type: string
              uploadedBytes:
                description: How much of that the bucket did not have yet.
                format: int64
                type: integer
              verification:
                description: The latest verification. The annotation `operator.m3db.io/verify` asks for one.
                properties:
                  checkedNodes:
                    description: The nodes whose copies have passed.
                    minimum: 0
                    type: integer
                  message:
                    description: What it is doing, or what it found.
                    type: string
                  phase:
                    description: "`Running`, `Passed`, `Damaged`, or `Failed` if it could not be carried out."
                    enum:
                    - Running
                    - Passed
                    - Damaged
                    - Failed
                    type: string
                  request:
                    description: The value of the annotation that asked for it.
                    type: string
                  since:
                    description: When its phase last changed.
                    type: string
                  steps:
                    description: The operator's notes on its Jobs.
                    items:
                      properties:
                        attempt:
                          description: A digest of the circumstances of its last try.
                          type: string
                        failures:
                          description: How often it has failed.
                          minimum: 0
                          type: integer
                        key:
                          description: A digest of what the Job has to do.
                          type: string
                        report:
                          description: What its last try reported.
                          properties:
                            bytes:
                              description: The size of the files.
                              format: int64
                              type: integer
                            name:
                              description: The hash of a node's part of a backup, or the name of a backup.
                              type: string
                            problem:
                              description: Why it failed.
                              properties:
                                kind:
                                  description: "`Passing` may go away by itself, `Refused` needs a correction, and `Damaged` says that a backup is not whole."
                                  enum:
                                  - Passing
                                  - Refused
                                  - Damaged
                                  type: string
                                message:
                                  description: What went wrong.
                                  type: string
                              type: object
                            series:
                              description: How many sample series were compared.
                              minimum: 0
                              type: integer
                            spared:
                              description: The older backups that stay all the same.
                              items:
                                type: string
                              type: array
                            time:
                              description: >-
                                A backup's recorded time, or that of the oldest one that `keep` keeps, in Unix
                                seconds.
                              format: int64
                              type: integer
                            uploadedBytes:
                              description: The bytes that the bucket did not have yet.
                              format: int64
                              type: integer
                            warning:
                              description: Why a backup that completed did not prune.
                              type: string
                          type: object
                        retryAt:
                          description: When it may be tried again, in Unix seconds.
                          format: int64
                          type: integer
                      type: object
                    type: array
                type: object
              verifiedAt:
                description: When it last passed a verification.
                type: string
            type: object
        required:
        - spec
        title: M3DBBackup
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 100 characters, and cannot be latest
          rule: size(self.metadata.name) <= 100 && self.metadata.name != 'latest'
    served: true
    storage: true
    subresources:
      status: {}
