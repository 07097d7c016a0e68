# Written by scripts/generate from helm/m3db-operator. Do not edit.
---
# Source: m3db-operator/templates/kubelet-stats.yaml
# Kubelets are not verified, so they get the token of this account, which can do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: m3db-operator-stats
  namespace: "default"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
automountServiceAccountToken: false
---
# Source: m3db-operator/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "m3db-operator"
  namespace: "default"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
---
# Source: m3db-operator/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: m3dbclusters.operator.m3db.io
spec:
  group: operator.m3db.io
  names:
    kind: M3DBCluster
    plural: m3dbclusters
    shortNames:
    - m3db
    singular: m3dbcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.image
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Detail
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'An M3DB cluster: a StatefulSet for each isolation group, a placement
          in etcd, and namespaces.'
        properties:
          spec:
            description: The desired state of an M3DB cluster.
            properties:
              aggregator:
                description: Aggregators, which downsample exactly whichever coordinator
                  takes a sample. Adding or removing them is an update.
                properties:
                  configOverrides:
                    description: Merged over the generated config, as `spec.configOverrides`
                      is.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: The m3aggregator image. A change restarts each pair
                      in an order that loses no window, with no approval.
                    type: string
                  numberOfShards:
                    description: Shards that series are hashed over. Defaults to 64,
                      and cannot change while there are aggregators.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                  pairs:
                    description: Pairs of a leader and a follower, which share the
                      series among them. Defaults to 1.
                    format: int32
                    maximum: 32
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources of an aggregator's container.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                required:
                - image
                type: object
                x-kubernetes-validations:
                - fieldPath: .numberOfShards
                  message: numberOfShards cannot be changed; remove spec.aggregator
                    first
                  rule: self.?numberOfShards.orValue(64) == oldSelf.?numberOfShards.orValue(64)
              annotations:
                additionalProperties:
                  type: string
                description: Annotations for the StatefulSets, pods and the headless
                  Service.
                type: object
              backup:
                description: Backups to a bucket. A change restarts nothing.
                properties:
                  destination:
                    description: A bucket and a prefix that holds one cluster's backups,
                      as in `s3://bucket/metrics`. Also `gs://` and `az://`.
                    type: string
                  endpoint:
                    description: The URL of a store that is not the cloud's own, such
                      as `https://s3.example.com`.
                    type: string
                  group:
                    description: Copy only this isolation group. That costs less,
                      and lacks the writes that the group has missed.
                    type: string
                  keep:
                    description: Which backups stay. Without it, all do. The newest
                      one and the last verified one always stay.
                    properties:
                      for:
                        description: Those that are younger than this, such as `30d`.
                        maxLength: 32
                        pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                        type: string
                      last:
                        description: So many of the newest.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  podLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the pods that reach the bucket, such as
                      one that a cloud identity or a NetworkPolicy asks for.
                    type: object
                  rateLimit:
                    description: Bytes that may be read from each node's volume in
                      a second. Defaults to `100Mi`.
                    type: string
                  region:
                    description: The region of an S3 bucket. Defaults to `us-east-1`.
                    type: string
                  resources:
                    description: Resources of the pods that copy.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  schedule:
                    description: When to back up, in the five fields of a CronJob.
                      Without it, only an M3DBBackup that you make does.
                    type: string
                  scratchResources:
                    description: Resources of the scratch node that verifies. Defaults
                      to those of a node.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  secretName:
                    description: A Secret whose keys become environment variables,
                      such as `AWS_ACCESS_KEY_ID`. Without it, the cloud identity
                      of `spec.serviceAccountName` is used.
                    type: string
                  timeZone:
                    description: The time zone of both schedules, such as `Europe/Paris`.
                      Defaults to UTC.
                    type: string
                  verifySchedule:
                    description: When to verify the latest backup, likewise.
                    type: string
                required:
                - destination
                type: object
              configMapName:
                description: A ConfigMap whose key `m3.yml` replaces the generated
                  config. Pods mount a copy, so an edit is an update.
                type: string
              configOverrides:
                description: 'Merged over the generated M3 config: maps merge, lists
                  are replaced, and null removes.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              containerResources:
                description: Resources of the database container.
                properties:
                  claims:
                    items:
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                type: object
              coordinator:
                description: Dedicated coordinators, which take the traffic of the
                  Service `m3coordinator-<cluster>`.
                properties:
                  configOverrides:
                    description: Merged over the generated config, as `spec.configOverrides`
                      is.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: The m3coordinator image, with /bin/sh. A change rolls
                      at once, since coordinators hold no data.
                    type: string
                  replicas:
                    default: 2
                    description: Defaults to 2. `kubectl scale` and a HorizontalPodAutoscaler
                      set it.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources of the coordinator's container.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                required:
                - image
                type: object
              dataDirVolumeClaimTemplate:
                description: The claim for each node's data. Without one, a restarted
                  pod is refilled from its peers. Its size can grow and its class
                  can change, but it cannot be added or removed later.
                properties:
                  apiVersion:
                    description: Ignored.
                    type: string
                  kind:
                    description: Ignored.
                    type: string
                  metadata:
                    description: Labels and annotations for the claims. Their names
                      are always `m3db-data-<pod>`.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to add.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The claims' spec. `resources.requests.storage` is
                      required.
                    properties:
                      accessModes:
                        items:
                          type: string
                        type: array
                      dataSource:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      dataSourceRef:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      resources:
                        properties:
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      selector:
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      storageClassName:
                        type: string
                      volumeAttributesClassName:
                        type: string
                      volumeMode:
                        type: string
                      volumeName:
                        type: string
                    type: object
                  status:
                    description: Ignored.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - fieldPath: .spec.resources.requests
                  message: 'needs a size, such as storage: 100Gi'
                  rule: has(self.spec) && has(self.spec.resources) && has(self.spec.resources.requests)
                    && 'storage' in self.spec.resources.requests
              deleteNamespaces:
                description: M3 namespaces to delete, with their data.
                items:
                  maxLength: 200
                  minLength: 1
                  type: string
                maxItems: 128
                type: array
              dnsPolicy:
                description: The pods' DNS policy. Defaults to `ClusterFirstWithHostNet`
                  with `hostNetwork`.
                enum:
                - ClusterFirst
                - ClusterFirstWithHostNet
                - Default
                type: string
              enableCarbonIngester:
                description: Accept Graphite's Carbon protocol on port 7204.
                type: boolean
              envVars:
                description: More environment variables for the database container.
                items:
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                    valueFrom:
                      properties:
                        configMapKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          properties:
                            apiVersion:
                              type: string
                            fieldPath:
                              type: string
                          required:
                          - fieldPath
                          type: object
                        fileKeyRef:
                          properties:
                            key:
                              type: string
                            optional:
                              type: boolean
                            path:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                        resourceFieldRef:
                          properties:
                            containerName:
                              type: string
                            divisor:
                              x-kubernetes-int-or-string: true
                            resource:
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            optional:
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              etcd:
                description: The managed etcd, or how to authenticate with your own.
                properties:
                  certificateLifetime:
                    description: How long the members' certificates last, from 2m
                      to 365d, which is the default. They are renewed half-way.
                    maxLength: 32
                    pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                    type: string
                  image:
                    description: An image of etcd 3.4 to 3.6. A change restarts the
                      members one at a time, with no approval. Defaults to the one
                      that was current when the cluster was created.
                    type: string
                  replicas:
                    description: 'Members: 1, 3 or 5. Defaults to 3.'
                    enum:
                    - 1
                    - 3
                    - 5
                    format: int32
                    type: integer
                  resources:
                    description: Resources of a member's container. Defaults to requests
                      of 100m and 128Mi.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  storage:
                    description: A member's volume. A change replaces the members
                      one at a time.
                    properties:
                      size:
                        description: At least 512Mi. Defaults to 2Gi.
                        type: string
                      storageClassName:
                        description: Defaults to Kubernetes' default class.
                        type: string
                    type: object
                  tlsSecretName:
                    description: 'For an etcd of your own: a Secret with `ca.crt`,
                      `tls.crt` and `tls.key`, by which the pods and the operator
                      reach it. The other fields here are for a managed etcd.'
                    type: string
                type: object
              etcdEndpoints:
                description: An etcd of your own, to hold the placement. A short name
                  such as `http://etcd-0.etcd:2379` is relative to the cluster's namespace.
                  Without this and `configMapName`, the operator runs an etcd for
                  the cluster.
                items:
                  type: string
                type: array
              externalCoordinator:
                description: Coordinators that you run yourself, in place of those
                  embedded in the nodes.
                properties:
                  selector:
                    additionalProperties:
                      type: string
                    description: Labels of the coordinator pods that the Service `m3coordinator-<cluster>`
                      should select.
                    type: object
                  serviceEndpoint:
                    description: '`host:port` of a coordinator for the operator''s
                      admin calls.'
                    type: string
                type: object
              frozen:
                description: Hold every change, deletion included. Restarted pods
                  still get their identity.
                type: boolean
              hibernate:
                description: Stop every pod but those of a managed etcd, and keep
                  the volumes, the host IDs and the placement.
                type: boolean
              hostNetwork:
                description: Run the pods in the machine's network.
                type: boolean
              image:
                description: 'The m3dbnode image: M3 1.2 or later, with /bin/sh. A
                  change is rolled out as `rollout` says.'
                minLength: 1
                type: string
              imagePullPolicy:
                description: When to pull the image. Kubernetes' default applies if
                  unset.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecrets:
                description: Secrets for pulling the pods' images.
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              initContainers:
                description: Containers that run before the database.
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            properties:
                              configMapKeyRef:
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                properties:
                                  apiVersion:
                                    type: string
                                  fieldPath:
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              fileKeyRef:
                                properties:
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    type: string
                                  volumeName:
                                    type: string
                                required:
                                - key
                                - path
                                - volumeName
                                type: object
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    type: string
                                  divisor:
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    envFrom:
                      items:
                        properties:
                          configMapRef:
                            properties:
                              name:
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                          prefix:
                            type: string
                          secretRef:
                            properties:
                              name:
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                        type: object
                      type: array
                    image:
                      type: string
                    imagePullPolicy:
                      type: string
                    lifecycle:
                      properties:
                        postStart:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                protocol:
                                  type: string
                                scheme:
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        preStop:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                protocol:
                                  type: string
                                scheme:
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        stopSignal:
                          type: string
                      type: object
                    livenessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            format: int32
                            type: integer
                          hostIP:
                            type: string
                          hostPort:
                            format: int32
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        required:
                        - containerPort
                        type: object
                      type: array
                    readinessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    resizePolicy:
                      items:
                        properties:
                          resourceName:
                            type: string
                          restartPolicy:
                            type: string
                        required:
                        - resourceName
                        - restartPolicy
                        type: object
                      type: array
                    resources:
                      properties:
                        claims:
                          items:
                            properties:
                              name:
                                type: string
                              request:
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                      type: object
                    restartPolicy:
                      type: string
                    restartPolicyRules:
                      items:
                        properties:
                          action:
                            type: string
                          exitCodes:
                            properties:
                              operator:
                                type: string
                              values:
                                items:
                                  format: int32
                                  type: integer
                                type: array
                            required:
                            - operator
                            type: object
                        required:
                        - action
                        type: object
                      type: array
                    securityContext:
                      properties:
                        allowPrivilegeEscalation:
                          type: boolean
                        appArmorProfile:
                          properties:
                            localhostProfile:
                              type: string
                            type:
                              type: string
                          required:
                          - type
                          type: object
                        capabilities:
                          properties:
                            add:
                              items:
                                type: string
                              type: array
                            drop:
                              items:
                                type: string
                              type: array
                          type: object
                        privileged:
                          type: boolean
                        procMount:
                          type: string
                        readOnlyRootFilesystem:
                          type: boolean
                        runAsGroup:
                          format: int64
                          type: integer
                        runAsNonRoot:
                          type: boolean
                        runAsUser:
                          format: int64
                          type: integer
                        seLinuxOptions:
                          properties:
                            level:
                              type: string
                            role:
                              type: string
                            type:
                              type: string
                            user:
                              type: string
                          type: object
                        seccompProfile:
                          properties:
                            localhostProfile:
                              type: string
                            type:
                              type: string
                          required:
                          - type
                          type: object
                        windowsOptions:
                          properties:
                            gmsaCredentialSpec:
                              type: string
                            gmsaCredentialSpecName:
                              type: string
                            hostProcess:
                              type: boolean
                            runAsUserName:
                              type: string
                          type: object
                      type: object
                    startupProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    stdin:
                      type: boolean
                    stdinOnce:
                      type: boolean
                    terminationMessagePath:
                      type: string
                    terminationMessagePolicy:
                      type: string
                    tty:
                      type: boolean
                    volumeDevices:
                      items:
                        properties:
                          devicePath:
                            type: string
                          name:
                            type: string
                        required:
                        - devicePath
                        - name
                        type: object
                      type: array
                    volumeMounts:
                      items:
                        properties:
                          bindMountOptions:
                            items:
                              type: string
                            type: array
                          mountPath:
                            type: string
                          mountPropagation:
                            type: string
                          name:
                            type: string
                          readOnly:
                            type: boolean
                          recursiveReadOnly:
                            type: string
                          subPath:
                            type: string
                          subPathExpr:
                            type: string
                        required:
                        - mountPath
                        - name
                        type: object
                      type: array
                    workingDir:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              initVolumes:
                description: Volumes for `initContainers`.
                items:
                  properties:
                    awsElasticBlockStore:
                      properties:
                        fsType:
                          type: string
                        partition:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    azureDisk:
                      properties:
                        cachingMode:
                          type: string
                        diskName:
                          type: string
                        diskURI:
                          type: string
                        fsType:
                          type: string
                        kind:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - diskName
                      - diskURI
                      type: object
                    azureFile:
                      properties:
                        readOnly:
                          type: boolean
                        secretName:
                          type: string
                        shareName:
                          type: string
                      required:
                      - secretName
                      - shareName
                      type: object
                    cephfs:
                      properties:
                        monitors:
                          items:
                            type: string
                          type: array
                        path:
                          type: string
                        readOnly:
                          type: boolean
                        secretFile:
                          type: string
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          type: string
                      required:
                      - monitors
                      type: object
                    cinder:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    configMap:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              user:
                                format: int64
                                type: integer
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        name:
                          type: string
                        optional:
                          type: boolean
                      required:
                      - name
                      type: object
                    csi:
                      properties:
                        driver:
                          type: string
                        fsType:
                          type: string
                        nodePublishSecretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        readOnly:
                          type: boolean
                        volumeAttributes:
                          additionalProperties:
                            type: string
                          type: object
                      required:
                      - driver
                      type: object
                    downwardAPI:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              fieldRef:
                                properties:
                                  apiVersion:
                                    type: string
                                  fieldPath:
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    type: string
                                  divisor:
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    type: string
                                required:
                                - resource
                                type: object
                              user:
                                format: int64
                                type: integer
                            required:
                            - path
                            type: object
                          type: array
                      type: object
                    emptyDir:
                      properties:
                        medium:
                          type: string
                        mode:
                          format: int32
                          type: integer
                        sizeLimit:
                          x-kubernetes-int-or-string: true
                      type: object
                    ephemeral:
                      properties:
                        volumeClaimTemplate:
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties:
                                    type: string
                                  type: object
                                creationTimestamp:
                                  format: date-time
                                  type: string
                                deletionGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                deletionTimestamp:
                                  format: date-time
                                  type: string
                                finalizers:
                                  items:
                                    type: string
                                  type: array
                                generateName:
                                  type: string
                                generation:
                                  format: int64
                                  type: integer
                                labels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                managedFields:
                                  items:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldsType:
                                        type: string
                                      fieldsV1:
                                        type: object
                                      manager:
                                        type: string
                                      operation:
                                        type: string
                                      subresource:
                                        type: string
                                      time:
                                        format: date-time
                                        type: string
                                    type: object
                                  type: array
                                name:
                                  type: string
                                namespace:
                                  type: string
                                ownerReferences:
                                  items:
                                    properties:
                                      apiVersion:
                                        type: string
                                      blockOwnerDeletion:
                                        type: boolean
                                      controller:
                                        type: boolean
                                      kind:
                                        type: string
                                      name:
                                        type: string
                                      uid:
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    - uid
                                    type: object
                                  type: array
                                resourceVersion:
                                  type: string
                                selfLink:
                                  type: string
                                uid:
                                  type: string
                              type: object
                            spec:
                              properties:
                                accessModes:
                                  items:
                                    type: string
                                  type: array
                                dataSource:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                dataSourceRef:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                resources:
                                  properties:
                                    limits:
                                      additionalProperties:
                                        x-kubernetes-int-or-string: true
                                      type: object
                                    requests:
                                      additionalProperties:
                                        x-kubernetes-int-or-string: true
                                      type: object
                                  type: object
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                storageClassName:
                                  type: string
                                volumeAttributesClassName:
                                  type: string
                                volumeMode:
                                  type: string
                                volumeName:
                                  type: string
                              type: object
                          required:
                          - spec
                          type: object
                      type: object
                    fc:
                      properties:
                        fsType:
                          type: string
                        lun:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        targetWWNs:
                          items:
                            type: string
                          type: array
                        wwids:
                          items:
                            type: string
                          type: array
                      type: object
                    flexVolume:
                      properties:
                        driver:
                          type: string
                        fsType:
                          type: string
                        options:
                          additionalProperties:
                            type: string
                          type: object
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - driver
                      type: object
                    flocker:
                      properties:
                        datasetName:
                          type: string
                        datasetUUID:
                          type: string
                      type: object
                    gcePersistentDisk:
                      properties:
                        fsType:
                          type: string
                        partition:
                          format: int32
                          type: integer
                        pdName:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - pdName
                      type: object
                    gitRepo:
                      properties:
                        directory:
                          type: string
                        repository:
                          type: string
                        revision:
                          type: string
                      required:
                      - repository
                      type: object
                    glusterfs:
                      properties:
                        endpoints:
                          type: string
                        path:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - endpoints
                      - path
                      type: object
                    hostPath:
                      properties:
                        path:
                          type: string
                        type:
                          type: string
                      required:
                      - path
                      type: object
                    image:
                      properties:
                        pullPolicy:
                          type: string
                        reference:
                          type: string
                      type: object
                    iscsi:
                      properties:
                        chapAuthDiscovery:
                          type: boolean
                        chapAuthSession:
                          type: boolean
                        fsType:
                          type: string
                        initiatorName:
                          type: string
                        iqn:
                          type: string
                        iscsiInterface:
                          type: string
                        lun:
                          format: int32
                          type: integer
                        portals:
                          items:
                            type: string
                          type: array
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        targetPortal:
                          type: string
                      required:
                      - iqn
                      - lun
                      - targetPortal
                      type: object
                    name:
                      type: string
                    nfs:
                      properties:
                        path:
                          type: string
                        readOnly:
                          type: boolean
                        server:
                          type: string
                      required:
                      - path
                      - server
                      type: object
                    persistentVolumeClaim:
                      properties:
                        claimName:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - claimName
                      type: object
                    photonPersistentDisk:
                      properties:
                        fsType:
                          type: string
                        pdID:
                          type: string
                      required:
                      - pdID
                      type: object
                    portworxVolume:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    projected:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        sources:
                          items:
                            properties:
                              clusterTrustBundle:
                                properties:
                                  labelSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    type: string
                                  signerName:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                              configMap:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              downwardAPI:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        fieldRef:
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        resourceFieldRef:
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - path
                                      type: object
                                    type: array
                                type: object
                              podCertificate:
                                properties:
                                  certificateChainPath:
                                    type: string
                                  credentialBundlePath:
                                    type: string
                                  keyPath:
                                    type: string
                                  keyType:
                                    type: string
                                  maxExpirationSeconds:
                                    format: int32
                                    type: integer
                                  signerName:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                  userAnnotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                required:
                                - keyType
                                - signerName
                                type: object
                              secret:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              serviceAccountToken:
                                properties:
                                  audience:
                                    type: string
                                  expirationSeconds:
                                    format: int64
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                            type: object
                          type: array
                      type: object
                    quobyte:
                      properties:
                        group:
                          type: string
                        readOnly:
                          type: boolean
                        registry:
                          type: string
                        tenant:
                          type: string
                        user:
                          type: string
                        volume:
                          type: string
                      required:
                      - registry
                      - volume
                      type: object
                    rbd:
                      properties:
                        fsType:
                          type: string
                        image:
                          type: string
                        keyring:
                          type: string
                        monitors:
                          items:
                            type: string
                          type: array
                        pool:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          type: string
                      required:
                      - image
                      - monitors
                      type: object
                    scaleIO:
                      properties:
                        fsType:
                          type: string
                        gateway:
                          type: string
                        protectionDomain:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        sslEnabled:
                          type: boolean
                        storageMode:
                          type: string
                        storagePool:
                          type: string
                        system:
                          type: string
                        volumeName:
                          type: string
                      required:
                      - gateway
                      - secretRef
                      - system
                      type: object
                    secret:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              user:
                                format: int64
                                type: integer
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        optional:
                          type: boolean
                        secretName:
                          type: string
                      type: object
                    storageos:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        volumeName:
                          type: string
                        volumeNamespace:
                          type: string
                      type: object
                    vsphereVolume:
                      properties:
                        fsType:
                          type: string
                        storagePolicyID:
                          type: string
                        storagePolicyName:
                          type: string
                        volumePath:
                          type: string
                      required:
                      - volumePath
                      type: object
                  required:
                  - name
                  type: object
                type: array
              isolationGroups:
                description: One group for each replica, usually one per zone. Their
                  order is free; their names are immutable.
                items:
                  description: Nodes that may fail together. Each group holds one
                    whole copy of the data.
                  properties:
                    containerResources:
                      description: Takes the place of `spec.containerResources` for
                        this group.
                      properties:
                        claims:
                          items:
                            properties:
                              name:
                                type: string
                              request:
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                      type: object
                    name:
                      description: The group's name, which is also a label value.
                      maxLength: 63
                      minLength: 1
                      pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    nodeAffinityTerms:
                      description: Labels that a machine must have, all of them, to
                        run the group's pods.
                      items:
                        description: A machine label and the values that it may have.
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          values:
                            description: Values, any of which will do.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - values
                        type: object
                      type: array
                    numInstances:
                      description: Nodes in the group. Edit it to grow or shrink.
                      format: int32
                      maximum: 1024
                      minimum: 1
                      type: integer
                    podAffinityToplogyKey:
                      description: The older spelling of `podAffinityTopologyKey`.
                      type: string
                    podAffinityTopologyKey:
                      description: The machine label that `usePodAntiAffinity` spreads
                        over, such as `kubernetes.io/hostname`.
                      type: string
                    storageClassName:
                      description: Overrides the storage class of `dataDirVolumeClaimTemplate`
                        for this group. A change moves it to new volumes.
                      type: string
                    tolerations:
                      description: Take the place of `spec.tolerations` for this group.
                      items:
                        properties:
                          effect:
                            type: string
                          key:
                            type: string
                          operator:
                            type: string
                          tolerationSeconds:
                            format: int64
                            type: integer
                          value:
                            type: string
                        type: object
                      type: array
                    usePodAntiAffinity:
                      description: Keep database pods apart, by `podAffinityTopologyKey`.
                      type: boolean
                  required:
                  - name
                  - numInstances
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .podAffinityTopologyKey
                    message: usePodAntiAffinity needs a machine label here, such as
                      kubernetes.io/hostname
                    rule: '!self.?usePodAntiAffinity.orValue(false) || has(self.podAffinityTopologyKey)
                      || has(self.podAffinityToplogyKey)'
                maxItems: 10
                minItems: 1
                type: array
              keepEtcdDataOnDelete:
                description: Leave the cluster's keys in etcd when the resource is
                  deleted.
                type: boolean
              labels:
                additionalProperties:
                  type: string
                description: Labels for the StatefulSets, pods and Services.
                type: object
              namespaces:
                description: M3 namespaces. One that is dropped from this list is
                  reported and kept.
                items:
                  description: 'A namespace: series that share a retention.'
                  properties:
                    name:
                      description: The namespace's name in M3.
                      maxLength: 200
                      minLength: 1
                      type: string
                    options:
                      description: Settings in place of a preset. Only the retention
                        period, cold writes, the aggregations and the extended options
                        can change later.
                      properties:
                        aggregationOptions:
                          description: What coordinators store here. If unset, the
                            namespace takes raw writes unless another one does.
                          properties:
                            aggregations:
                              description: The kinds of data that the namespace takes.
                              items:
                                properties:
                                  aggregated:
                                    description: False for raw writes, true for downsampled
                                      data.
                                    type: boolean
                                  attributes:
                                    description: Required when `aggregated` is true.
                                    properties:
                                      downsampleOptions:
                                        description: If unset, every series is downsampled.
                                        properties:
                                          all:
                                            description: Downsample every series,
                                              rather than only those that a rule names.
                                            type: boolean
                                        type: object
                                      resolution:
                                        description: The time between downsampled
                                          points.
                                        maxLength: 32
                                        pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                                        type: string
                                    type: object
                                type: object
                              type: array
                          type: object
                        bootstrapEnabled:
                          description: Load data from disk and from peers at start.
                            Defaults to true.
                          type: boolean
                        cleanupEnabled:
                          description: Delete expired files. Defaults to true.
                          type: boolean
                        coldWritesEnabled:
                          description: Accept writes outside the buffers. Without
                            it, a restart hides series from queries. Defaults to true.
                          type: boolean
                        extendedOptions:
                          description: Settings for an extension compiled into the
                            M3 image.
                          properties:
                            options:
                              description: Passed to the extension as they are.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: The name that the extension is registered
                                under.
                              type: string
                          type: object
                        flushEnabled:
                          description: Write finished blocks to disk. Defaults to
                            true.
                          type: boolean
                        indexOptions:
                          description: The index that queries by label need.
                          properties:
                            blockSize:
                              description: Defaults to the data's block size, which
                                M3 requires it to equal.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            enabled:
                              description: Defaults to true.
                              type: boolean
                          type: object
                        repairEnabled:
                          description: Take part in a background repair that your
                            own config runs without `force`. See `spec.repair`. Defaults
                            to false.
                          type: boolean
                        retentionOptions:
                          description: How long data is kept, and in what blocks.
                            Durations look like `90m`, `48h` or `1d12h`.
                          properties:
                            blockDataExpiry:
                              description: Drop unread blocks from memory. Defaults
                                to true.
                              type: boolean
                            blockDataExpiryAfterNotAccessPeriod:
                              description: How long an unread block stays in memory.
                                Defaults to 5m.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            blockSize:
                              description: The span of one block. Defaults to the
                                index's block size, else to 2h or the retention if
                                shorter.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            bufferFuture:
                              description: How far ahead of now a write may be. Defaults
                                to 10m, or half a block if shorter.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            bufferPast:
                              description: How far behind now a write may be. Defaults
                                to 10m, or half a block if shorter.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            retentionPeriod:
                              description: How long data is kept. Required. A change
                                shows as a pending update, and a shorter one needs
                                a consent.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .bufferPast
                            message: must be shorter than blockSize
                            rule: '!(has(self.bufferPast) && self.bufferPast != ''''
                              && self.bufferPast.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || !(has(self.blockSize) && self.blockSize != '''' &&
                              self.blockSize.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || (self.bufferPast.contains(''d'') ? int(self.bufferPast.split(''d'')[0])
                              * 86400 + (self.bufferPast.endsWith(''d'') ? 0 : duration(self.bufferPast.split(''d'')[1]).getSeconds())
                              : duration(self.bufferPast).getSeconds()) < (self.blockSize.contains(''d'')
                              ? int(self.blockSize.split(''d'')[0]) * 86400 + (self.blockSize.endsWith(''d'')
                              ? 0 : duration(self.blockSize.split(''d'')[1]).getSeconds())
                              : duration(self.blockSize).getSeconds())'
                          - fieldPath: .bufferFuture
                            message: must be shorter than blockSize
                            rule: '!(has(self.bufferFuture) && self.bufferFuture !=
                              '''' && self.bufferFuture.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || !(has(self.blockSize) && self.blockSize != '''' &&
                              self.blockSize.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || (self.bufferFuture.contains(''d'') ? int(self.bufferFuture.split(''d'')[0])
                              * 86400 + (self.bufferFuture.endsWith(''d'') ? 0 : duration(self.bufferFuture.split(''d'')[1]).getSeconds())
                              : duration(self.bufferFuture).getSeconds()) < (self.blockSize.contains(''d'')
                              ? int(self.blockSize.split(''d'')[0]) * 86400 + (self.blockSize.endsWith(''d'')
                              ? 0 : duration(self.blockSize.split(''d'')[1]).getSeconds())
                              : duration(self.blockSize).getSeconds())'
                          - fieldPath: .retentionPeriod
                            message: must be at least blockSize
                            rule: '!(has(self.retentionPeriod) && self.retentionPeriod
                              != '''' && self.retentionPeriod.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || !(has(self.blockSize) && self.blockSize != '''' &&
                              self.blockSize.matches(r''^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$''))
                              || (self.retentionPeriod.contains(''d'') ? int(self.retentionPeriod.split(''d'')[0])
                              * 86400 + (self.retentionPeriod.endsWith(''d'') ? 0
                              : duration(self.retentionPeriod.split(''d'')[1]).getSeconds())
                              : duration(self.retentionPeriod).getSeconds()) >= (self.blockSize.contains(''d'')
                              ? int(self.blockSize.split(''d'')[0]) * 86400 + (self.blockSize.endsWith(''d'')
                              ? 0 : duration(self.blockSize.split(''d'')[1]).getSeconds())
                              : duration(self.blockSize).getSeconds())'
                        snapshotEnabled:
                          description: Snapshot unflushed data; without this a restart
                            loses some. Defaults to true.
                          type: boolean
                        writesToCommitLog:
                          description: Log writes, so that they survive a restart.
                            Defaults to true.
                          type: boolean
                      type: object
                    preset:
                      description: '`10s:2d` or `1m:40d`: a resolution and a retention.
                        Give either this or `options`.'
                      maxLength: 64
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .preset
                    message: give either preset or options
                    rule: (self.?preset.orValue('') != '') != has(self.options)
                  - fieldPath: .preset
                    message: no such preset; the presets are 10s:2d and 1m:40d
                    rule: self.?preset.orValue('') in ['', '10s:2d', '1m:40d']
                maxItems: 128
                type: array
              networkPolicy:
                description: 'Close the pods to all but each other, the operator,
                  and the peers that are listed here. It needs the chart value `networkPolicies:
                  true`.'
                properties:
                  clients:
                    description: Peers that may reach the coordinators, to write and
                      to query. M3's admin API is on the same port.
                    items:
                      properties:
                        ipBlock:
                          properties:
                            cidr:
                              type: string
                            except:
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        podSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                      type: object
                    type: array
                  monitoring:
                    description: Peers that may scrape the metrics.
                    items:
                      properties:
                        ipBlock:
                          properties:
                            cidr:
                              type: string
                            except:
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        podSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                      type: object
                    type: array
                type: object
              nodeEndpointFormat:
                description: A node's address in the placement. May use `.PodName`,
                  `.M3DBService`, `.PodNamespace` and `.Port`; defaults to `{{ .PodName
                  }}.{{ .M3DBService }}:{{ .Port }}`. Immutable.
                maxLength: 300
                type: string
                x-kubernetes-validations:
                - message: must give host:port, with {{ .PodName }} in the host, or
                    all nodes share one address; the other fields are .M3DBService,
                    .PodNamespace and .Port
                  rule: self.matches(r'^(([A-Za-z0-9_.-]|\{\{[- ]*\.(PodName|PodNamespace|M3DBService|Port)[-
                    ]*\}\})*\{\{[- ]*\.(PodName)[- ]*\}\}([A-Za-z0-9_.-]|\{\{[- ]*\.(PodName|PodNamespace|M3DBService|Port)[-
                    ]*\}\})*:(\{\{[- ]*\.(Port)[- ]*\}\}|[0-9]{1,4}|[0-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')
              numberOfShards:
                description: Shards that series are hashed over, and so the most nodes
                  that a group can have. Immutable.
                format: int32
                maximum: 65536
                minimum: 1
                type: integer
              onDeleteUpdateStrategy:
                description: Resize a group only once its StatefulSet, or the cluster,
                  has an update annotation.
                type: boolean
              parallelPodManagement:
                description: Start a group's pods together rather than in order. Defaults
                  to true, and cannot be changed to false.
                type: boolean
              podIdentityConfig:
                description: What a node's first host ID is made of. A node keeps
                  its ID for as long as it keeps its data.
                properties:
                  sources:
                    description: Any of `PodUID`, `NodeName` and `NodeSpecProviderID`
                      (or `ProviderID`), besides the pod's name. With one of the last
                      two, a pod that moves to another machine counts as having lost
                      its data.
                    items:
                      enum:
                      - PodUID
                      - NodeName
                      - NodeSpecProviderID
                      - ProviderID
                      type: string
                    type: array
                type: object
              podMetadata:
                description: Labels and annotations for the pods alone.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              podSecurityContext:
                description: The pods' security context.
                properties:
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  fsGroup:
                    format: int64
                    type: integer
                  fsGroupChangePolicy:
                    type: string
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxChangePolicy:
                    type: string
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  supplementalGroups:
                    items:
                      format: int64
                      type: integer
                    type: array
                  supplementalGroupsPolicy:
                    type: string
                  sysctls:
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    type: array
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              podTemplate:
                description: Merged over the generated pod template, in which the
                  database container is named `m3dbnode`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              preventDelete:
                description: Have the API server refuse to delete the resource. It
                  needs the chart's admission policy.
                type: boolean
              preventScaleDown:
                description: Refuse to shrink a group.
                type: boolean
              priorityClassName:
                description: The pods' priority class.
                type: string
              repair:
                description: M3's background repair, which fills in the writes that
                  a node missed. A change is rolled out as an update.
                properties:
                  checkInterval:
                    description: The pause between two rounds. Defaults to M3's 1m.
                    type: string
                  enabled:
                    description: Compare the closed blocks of every namespace with
                      the other replicas', for ever. Defaults to false.
                    type: boolean
                  throttle:
                    description: The pause after each block of a namespace. Defaults
                      to M3's 90s.
                    type: string
                type: object
              replicationFactor:
                description: Copies of each shard, and the number of isolation groups.
                  Below 3, restarts interrupt writes. Immutable.
                format: int32
                maximum: 10
                minimum: 1
                type: integer
              restoreFrom:
                description: The backup that a new cluster starts from. It acts once,
                  and cannot be added later.
                properties:
                  backup:
                    description: The backup's name. Defaults to `latest`, which is
                      looked up once.
                    type: string
                  destination:
                    description: A bucket and a prefix that holds one cluster's backups,
                      as in `s3://bucket/metrics`. Also `gs://` and `az://`.
                    type: string
                  endpoint:
                    description: The URL of a store that is not the cloud's own, such
                      as `https://s3.example.com`.
                    type: string
                  podLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the pods that reach the bucket, such as
                      one that a cloud identity or a NetworkPolicy asks for.
                    type: object
                  region:
                    description: The region of an S3 bucket. Defaults to `us-east-1`.
                    type: string
                  secretName:
                    description: A Secret whose keys become environment variables,
                      such as `AWS_ACCESS_KEY_ID`. Without it, the cloud identity
                      of `spec.serviceAccountName` is used.
                    type: string
                required:
                - destination
                type: object
              retiredVolumes:
                description: 'What becomes of a volume whose shards were handed over:
                  `KeepUntilReused` (the default) or `Delete`.'
                enum:
                - KeepUntilReused
                - Delete
                type: string
              rollout:
                description: When and how a change reaches the pods. By default it
                  waits for an update annotation, and takes one pod at a time.
                properties:
                  analysis:
                    description: Measures from the first updated pod until the rollout
                      ends, and can fail it at any step.
                    properties:
                      configMapKeyRef:
                        description: Take the analysis from a ConfigMap in the cluster's
                          namespace. Other fields here override those there.
                        properties:
                          key:
                            description: The key in it, which holds the fields of
                              an analysis as YAML.
                            type: string
                          name:
                            description: The ConfigMap's name.
                            type: string
                        required:
                        - name
                        - key
                        type: object
                      consecutiveErrorLimit:
                        description: Errors of the provider in a row that do not yet
                          fail the rollout. Defaults to 4.
                        format: int32
                        maximum: 1000
                        minimum: 0
                        type: integer
                      count:
                        description: Measurements that must pass. Defaults to 1.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      failureLimit:
                        description: Measurements that may fail before the rollout
                          does. Defaults to 0.
                        format: int32
                        maximum: 1000
                        minimum: 0
                        type: integer
                      inconclusiveLimit:
                        description: Measurements that may have nothing to judge before
                          the rollout pauses for a person. Defaults to 0.
                        format: int32
                        maximum: 1000
                        minimum: 0
                        type: integer
                      interval:
                        description: The time between measurements. Defaults to `30s`.
                        maxLength: 32
                        pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                        type: string
                      job:
                        description: Measure with a Job, which must complete.
                        properties:
                          spec:
                            description: A Job's spec, as in Kubernetes. `backoffLimit`
                              defaults to 0, and `restartPolicy` to Never.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - spec
                        type: object
                      max:
                        description: The highest value that passes.
                        format: double
                        type: number
                      min:
                        description: The lowest value that passes.
                        format: double
                        type: number
                      prometheus:
                        description: Measure with an instant query. Every sample must
                          be within `min` and `max`.
                        properties:
                          address:
                            description: The URL that `/api/v1/query` is under. Defaults
                              to the cluster's coordinator.
                            type: string
                          headers:
                            description: Request headers.
                            items:
                              properties:
                                name:
                                  description: The header's name.
                                  type: string
                                secretKeyRef:
                                  description: 'In place of `value`: a key of a Secret
                                    in the cluster''s namespace that has the label
                                    `operator.m3db.io/for-analysis=true`.'
                                  properties:
                                    key:
                                      description: The key in it.
                                      type: string
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  type: object
                                value:
                                  description: Its value.
                                  type: string
                              type: object
                            type: array
                          query:
                            description: PromQL. It may use `{{ .Cluster }}`, `{{
                              .Namespace }}`, `{{ .UpdatedPods }}` and `{{ .RemainingPods
                              }}`.
                            type: string
                        required:
                        - query
                        type: object
                      timeout:
                        description: How long one measurement may take. Defaults to
                          `10s`, and to `10m` for a Job.
                        maxLength: 32
                        pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                        type: string
                      web:
                        description: Measure with a web request.
                        properties:
                          body:
                            description: JSON to POST. Without it, the request is
                              a GET.
                            type: string
                          equals:
                            description: The text that each value at `jsonPath` must
                              be, such as `ok` or `"true"`.
                            type: string
                          headers:
                            description: Request headers.
                            items:
                              properties:
                                name:
                                  description: The header's name.
                                  type: string
                                secretKeyRef:
                                  description: 'In place of `value`: a key of a Secret
                                    in the cluster''s namespace that has the label
                                    `operator.m3db.io/for-analysis=true`.'
                                  properties:
                                    key:
                                      description: The key in it.
                                      type: string
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  type: object
                                value:
                                  description: Its value.
                                  type: string
                              type: object
                            type: array
                          jsonPath:
                            description: Values in the reply, such as `$.checks[*].errors`,
                              that must all be within `min` and `max`, or match `equals`.
                            type: string
                          status:
                            description: The status that passes. By default, any from
                              200 to 299.
                            format: int32
                            maximum: 599
                            minimum: 100
                            type: integer
                          url:
                            description: That of a Service in the cluster's namespace,
                              or of a host that the operator's installer allows. Redirects
                              are not followed.
                            type: string
                        required:
                        - url
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: must have exactly one of prometheus, web, job, configMapKeyRef
                      rule: '(has(self.prometheus) ? 1 : 0) + (has(self.web) ? 1 :
                        0) + (has(self.job) ? 1 : 0) + (has(self.configMapKeyRef)
                        ? 1 : 0) == 1'
                    - fieldPath: .max
                      message: give min or max, to judge the query's result by
                      rule: '!has(self.prometheus) || has(self.min) || has(self.max)'
                  historyLimit:
                    description: Entries to keep in `status.history`, and so revisions
                      to return to. Defaults to 10.
                    format: int32
                    maximum: 50
                    minimum: 2
                    type: integer
                  maxUnavailable:
                    description: 'Pods of one group that may be down at once: a number,
                      or a percentage that is rounded down to at least 1. Defaults
                      to 1. The annotation `parallel-update` overrides it.'
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: 'What a failed rollout does: `Pause` (the default),
                      or `Rollback` to the last revision that completed.'
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  progressDeadline:
                    description: How long a rollout may go without progress before
                      it is Stalled. Defaults to `30m`. A bootstrap is progress.
                    maxLength: 32
                    pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                    type: string
                  restartAt:
                    description: From this time on, restart every pod that is older
                      than it. RFC 3339.
                    format: date-time
                    type: string
                  steps:
                    description: Taken in order. What is left rolls after the last.
                    items:
                      description: Exactly one of these.
                      properties:
                        analysis:
                          description: Measure, and fail the rollout if the results
                            are bad.
                          properties:
                            configMapKeyRef:
                              description: Take the analysis from a ConfigMap in the
                                cluster's namespace. Other fields here override those
                                there.
                              properties:
                                key:
                                  description: The key in it, which holds the fields
                                    of an analysis as YAML.
                                  type: string
                                name:
                                  description: The ConfigMap's name.
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                            consecutiveErrorLimit:
                              description: Errors of the provider in a row that do
                                not yet fail the rollout. Defaults to 4.
                              format: int32
                              maximum: 1000
                              minimum: 0
                              type: integer
                            count:
                              description: Measurements that must pass. Defaults to
                                1.
                              format: int32
                              maximum: 1000
                              minimum: 1
                              type: integer
                            failureLimit:
                              description: Measurements that may fail before the rollout
                                does. Defaults to 0.
                              format: int32
                              maximum: 1000
                              minimum: 0
                              type: integer
                            inconclusiveLimit:
                              description: Measurements that may have nothing to judge
                                before the rollout pauses for a person. Defaults to
                                0.
                              format: int32
                              maximum: 1000
                              minimum: 0
                              type: integer
                            interval:
                              description: The time between measurements. Defaults
                                to `30s`.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            job:
                              description: Measure with a Job, which must complete.
                              properties:
                                spec:
                                  description: A Job's spec, as in Kubernetes. `backoffLimit`
                                    defaults to 0, and `restartPolicy` to Never.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - spec
                              type: object
                            max:
                              description: The highest value that passes.
                              format: double
                              type: number
                            min:
                              description: The lowest value that passes.
                              format: double
                              type: number
                            prometheus:
                              description: Measure with an instant query. Every sample
                                must be within `min` and `max`.
                              properties:
                                address:
                                  description: The URL that `/api/v1/query` is under.
                                    Defaults to the cluster's coordinator.
                                  type: string
                                headers:
                                  description: Request headers.
                                  items:
                                    properties:
                                      name:
                                        description: The header's name.
                                        type: string
                                      secretKeyRef:
                                        description: 'In place of `value`: a key of
                                          a Secret in the cluster''s namespace that
                                          has the label `operator.m3db.io/for-analysis=true`.'
                                        properties:
                                          key:
                                            description: The key in it.
                                            type: string
                                          name:
                                            description: The Secret's name.
                                            type: string
                                        type: object
                                      value:
                                        description: Its value.
                                        type: string
                                    type: object
                                  type: array
                                query:
                                  description: PromQL. It may use `{{ .Cluster }}`,
                                    `{{ .Namespace }}`, `{{ .UpdatedPods }}` and `{{
                                    .RemainingPods }}`.
                                  type: string
                              required:
                              - query
                              type: object
                            timeout:
                              description: How long one measurement may take. Defaults
                                to `10s`, and to `10m` for a Job.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                            web:
                              description: Measure with a web request.
                              properties:
                                body:
                                  description: JSON to POST. Without it, the request
                                    is a GET.
                                  type: string
                                equals:
                                  description: The text that each value at `jsonPath`
                                    must be, such as `ok` or `"true"`.
                                  type: string
                                headers:
                                  description: Request headers.
                                  items:
                                    properties:
                                      name:
                                        description: The header's name.
                                        type: string
                                      secretKeyRef:
                                        description: 'In place of `value`: a key of
                                          a Secret in the cluster''s namespace that
                                          has the label `operator.m3db.io/for-analysis=true`.'
                                        properties:
                                          key:
                                            description: The key in it.
                                            type: string
                                          name:
                                            description: The Secret's name.
                                            type: string
                                        type: object
                                      value:
                                        description: Its value.
                                        type: string
                                    type: object
                                  type: array
                                jsonPath:
                                  description: Values in the reply, such as `$.checks[*].errors`,
                                    that must all be within `min` and `max`, or match
                                    `equals`.
                                  type: string
                                status:
                                  description: The status that passes. By default,
                                    any from 200 to 299.
                                  format: int32
                                  maximum: 599
                                  minimum: 100
                                  type: integer
                                url:
                                  description: That of a Service in the cluster's
                                    namespace, or of a host that the operator's installer
                                    allows. Redirects are not followed.
                                  type: string
                              required:
                              - url
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: must have exactly one of prometheus, web, job,
                              configMapKeyRef
                            rule: '(has(self.prometheus) ? 1 : 0) + (has(self.web)
                              ? 1 : 0) + (has(self.job) ? 1 : 0) + (has(self.configMapKeyRef)
                              ? 1 : 0) == 1'
                          - fieldPath: .max
                            message: give min or max, to judge the query's result
                              by
                            rule: '!has(self.prometheus) || has(self.min) || has(self.max)'
                        groups:
                          description: Go on until this many groups in all are updated
                            and the cluster is healthy.
                          format: int32
                          maximum: 10
                          minimum: 1
                          type: integer
                        pause:
                          description: 'Wait. `pause: {}` waits for a promote.'
                          properties:
                            duration:
                              description: How long, such as `5m`.
                              maxLength: 32
                              pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                              type: string
                          type: object
                        pods:
                          description: Go on until this many pods in all are updated
                            and the cluster is healthy.
                          format: int32
                          maximum: 10240
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: must have exactly one of pods, groups, pause, analysis
                        rule: '(has(self.pods) ? 1 : 0) + (has(self.groups) ? 1 :
                          0) + (has(self.pause) ? 1 : 0) + (has(self.analysis) ? 1
                          : 0) == 1'
                    maxItems: 32
                    type: array
                  trigger:
                    description: '`Annotation` (the default): a changed spec waits
                      for an update annotation. `Automatic`: it rolls at once.'
                    enum:
                    - Annotation
                    - Automatic
                    type: string
                  windows:
                    description: If there are any, a group begins to restart only
                      while one is open. Repairs and corrections do not wait.
                    items:
                      properties:
                        duration:
                          description: How long it stays open, such as `3h`, however
                            the clocks are set meanwhile.
                          maxLength: 32
                          pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                          type: string
                        schedule:
                          description: When it opens, in the five fields of a CronJob,
                            such as `0 2 * * 1-5`.
                          type: string
                        timeZone:
                          description: Such as `Europe/Paris`. Defaults to UTC.
                          type: string
                      required:
                      - schedule
                      - duration
                      type: object
                    maxItems: 16
                    type: array
                type: object
              rules:
                description: What is downsampled, and how. A change applies from the
                  next window, with no restart.
                properties:
                  mapping:
                    description: Each keeps the series that it matches, with one point
                      for each window.
                    items:
                      properties:
                        aggregations:
                          description: One of `Last`, `Min`, `Max`, `Mean`, `Count`,
                            `Sum`, `SumSq` and `Stdev`.
                          items:
                            enum:
                            - Last
                            - Min
                            - Max
                            - Mean
                            - Count
                            - Sum
                            - SumSq
                            - Stdev
                            type: string
                          maxItems: 1
                          minItems: 1
                          type: array
                        filter:
                          description: '`label:pattern` pairs with spaces between,
                            all of which must match, such as `__name__:http_* job:api`.'
                          maxLength: 1024
                          type: string
                        name:
                          description: Unique among the mapping rules.
                          type: string
                        namespaces:
                          description: Downsampled namespaces of `spec.namespaces`.
                            Each gives the rule its resolution and its retention.
                          items:
                            type: string
                          maxItems: 128
                          minItems: 1
                          type: array
                      required:
                      - name
                      - filter
                      - aggregations
                      - namespaces
                      type: object
                    maxItems: 256
                    type: array
                  rollup:
                    description: Each joins the series that it matches into fewer,
                      under a new name.
                    items:
                      properties:
                        aggregations:
                          description: As in a mapping rule.
                          items:
                            enum:
                            - Last
                            - Min
                            - Max
                            - Mean
                            - Count
                            - Sum
                            - SumSq
                            - Stdev
                            type: string
                          maxItems: 1
                          minItems: 1
                          type: array
                        filter:
                          description: As in a mapping rule.
                          maxLength: 1024
                          type: string
                        groupBy:
                          description: The labels that the result keeps. A series
                            that lacks one of them is left out.
                          items:
                            type: string
                          type: array
                        metricName:
                          description: The name of the result, which also gets the
                            label `__rollup__="true"`.
                          type: string
                        name:
                          description: Unique among the rollup rules.
                          type: string
                        namespaces:
                          description: As in a mapping rule.
                          items:
                            type: string
                          maxItems: 128
                          minItems: 1
                          type: array
                        transform:
                          description: 'For counters: `Increase` or `PerSecond`, taken
                            of each series before they are joined.'
                          enum:
                          - PerSecond
                          - Increase
                          type: string
                      required:
                      - name
                      - filter
                      - aggregations
                      - namespaces
                      - metricName
                      type: object
                    maxItems: 256
                    type: array
                type: object
              runtimeOptions:
                description: Settings that nodes read live from etcd. One that is
                  unset keeps whatever value it has.
                properties:
                  bootstrapConsistencyLevel:
                    description: 'Peers that a refill needs: `one`, `unstrict_majority`
                      or `majority`.'
                    enum:
                    - one
                    - unstrict_majority
                    - majority
                    type: string
                  encodersPerBlockLimit:
                    description: Encoders for one block of one series. 0 is no limit.
                    format: int64
                    type: integer
                  newSeriesInsertLimit:
                    description: New series a second, over the whole cluster. 0 is
                      no limit.
                    format: int64
                    type: integer
                  queryLimits:
                    description: What the queries of a recent period may touch on
                      one node.
                    properties:
                      diskBytesRead:
                        description: Bytes that are read from disk.
                        properties:
                          limit:
                            description: 0 is no limit.
                            format: int64
                            type: integer
                          lookback:
                            description: The period, such as `15s`.
                            type: string
                        type: object
                      diskSeriesRead:
                        description: Series that are read from disk.
                        properties:
                          limit:
                            description: 0 is no limit.
                            format: int64
                            type: integer
                          lookback:
                            description: The period, such as `15s`.
                            type: string
                        type: object
                      metadataRead:
                        description: Metadata that is read.
                        properties:
                          limit:
                            description: 0 is no limit.
                            format: int64
                            type: integer
                          lookback:
                            description: The period, such as `15s`.
                            type: string
                        type: object
                      seriesBlocks:
                        description: Blocks of series that are matched.
                        properties:
                          limit:
                            description: 0 is no limit.
                            format: int64
                            type: integer
                          lookback:
                            description: The period, such as `15s`.
                            type: string
                        type: object
                    type: object
                  readConsistencyLevel:
                    description: '`none`, `one`, `unstrict_majority`, `majority`,
                      `unstrict_all` or `all`.'
                    enum:
                    - none
                    - one
                    - unstrict_majority
                    - majority
                    - unstrict_all
                    - all
                    type: string
                  writeConsistencyLevel:
                    description: '`one`, `majority` or `all`. With `all`, writes fail
                      during every restart and move.'
                    enum:
                    - one
                    - majority
                    - all
                    type: string
                type: object
              securityContext:
                description: The database container's security context. If unset,
                  it gets the capability SYS_RESOURCE.
                properties:
                  allowPrivilegeEscalation:
                    type: boolean
                  appArmorProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  capabilities:
                    properties:
                      add:
                        items:
                          type: string
                        type: array
                      drop:
                        items:
                          type: string
                        type: array
                    type: object
                  privileged:
                    type: boolean
                  procMount:
                    type: string
                  readOnlyRootFilesystem:
                    type: boolean
                  runAsGroup:
                    format: int64
                    type: integer
                  runAsNonRoot:
                    type: boolean
                  runAsUser:
                    format: int64
                    type: integer
                  seLinuxOptions:
                    properties:
                      level:
                        type: string
                      role:
                        type: string
                      type:
                        type: string
                      user:
                        type: string
                    type: object
                  seccompProfile:
                    properties:
                      localhostProfile:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    type: object
                  windowsOptions:
                    properties:
                      gmsaCredentialSpec:
                        type: string
                      gmsaCredentialSpecName:
                        type: string
                      hostProcess:
                        type: boolean
                      runAsUserName:
                        type: string
                    type: object
                type: object
              serviceAccountName:
                description: The pods' service account.
                type: string
              sessionAffinity:
                description: '`ClientIP` keeps each sender on one coordinator, which
                  downsampling without aggregators needs. A new cluster that downsamples
                  gets it by default; otherwise the Service keeps what it has.'
                enum:
                - ClientIP
                - None
                type: string
              sidecarContainers:
                description: Containers that run beside the database.
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            properties:
                              configMapKeyRef:
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                properties:
                                  apiVersion:
                                    type: string
                                  fieldPath:
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              fileKeyRef:
                                properties:
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    type: string
                                  volumeName:
                                    type: string
                                required:
                                - key
                                - path
                                - volumeName
                                type: object
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    type: string
                                  divisor:
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                properties:
                                  key:
                                    type: string
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    envFrom:
                      items:
                        properties:
                          configMapRef:
                            properties:
                              name:
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                          prefix:
                            type: string
                          secretRef:
                            properties:
                              name:
                                type: string
                              optional:
                                type: boolean
                            required:
                            - name
                            type: object
                        type: object
                      type: array
                    image:
                      type: string
                    imagePullPolicy:
                      type: string
                    lifecycle:
                      properties:
                        postStart:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                protocol:
                                  type: string
                                scheme:
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        preStop:
                          properties:
                            exec:
                              properties:
                                command:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            httpGet:
                              properties:
                                host:
                                  type: string
                                httpHeaders:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      value:
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  type: array
                                path:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                                protocol:
                                  type: string
                                scheme:
                                  type: string
                              required:
                              - port
                              type: object
                            sleep:
                              properties:
                                seconds:
                                  format: int64
                                  type: integer
                              required:
                              - seconds
                              type: object
                            tcpSocket:
                              properties:
                                host:
                                  type: string
                                port:
                                  x-kubernetes-int-or-string: true
                              required:
                              - port
                              type: object
                          type: object
                        stopSignal:
                          type: string
                      type: object
                    livenessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            format: int32
                            type: integer
                          hostIP:
                            type: string
                          hostPort:
                            format: int32
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        required:
                        - containerPort
                        type: object
                      type: array
                    readinessProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    resizePolicy:
                      items:
                        properties:
                          resourceName:
                            type: string
                          restartPolicy:
                            type: string
                        required:
                        - resourceName
                        - restartPolicy
                        type: object
                      type: array
                    resources:
                      properties:
                        claims:
                          items:
                            properties:
                              name:
                                type: string
                              request:
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                      type: object
                    restartPolicy:
                      type: string
                    restartPolicyRules:
                      items:
                        properties:
                          action:
                            type: string
                          exitCodes:
                            properties:
                              operator:
                                type: string
                              values:
                                items:
                                  format: int32
                                  type: integer
                                type: array
                            required:
                            - operator
                            type: object
                        required:
                        - action
                        type: object
                      type: array
                    securityContext:
                      properties:
                        allowPrivilegeEscalation:
                          type: boolean
                        appArmorProfile:
                          properties:
                            localhostProfile:
                              type: string
                            type:
                              type: string
                          required:
                          - type
                          type: object
                        capabilities:
                          properties:
                            add:
                              items:
                                type: string
                              type: array
                            drop:
                              items:
                                type: string
                              type: array
                          type: object
                        privileged:
                          type: boolean
                        procMount:
                          type: string
                        readOnlyRootFilesystem:
                          type: boolean
                        runAsGroup:
                          format: int64
                          type: integer
                        runAsNonRoot:
                          type: boolean
                        runAsUser:
                          format: int64
                          type: integer
                        seLinuxOptions:
                          properties:
                            level:
                              type: string
                            role:
                              type: string
                            type:
                              type: string
                            user:
                              type: string
                          type: object
                        seccompProfile:
                          properties:
                            localhostProfile:
                              type: string
                            type:
                              type: string
                          required:
                          - type
                          type: object
                        windowsOptions:
                          properties:
                            gmsaCredentialSpec:
                              type: string
                            gmsaCredentialSpecName:
                              type: string
                            hostProcess:
                              type: boolean
                            runAsUserName:
                              type: string
                          type: object
                      type: object
                    startupProbe:
                      properties:
                        exec:
                          properties:
                            command:
                              items:
                                type: string
                              type: array
                          type: object
                        failureThreshold:
                          format: int32
                          type: integer
                        grpc:
                          properties:
                            mode:
                              type: string
                            port:
                              format: int32
                              type: integer
                            service:
                              type: string
                          required:
                          - port
                          type: object
                        httpGet:
                          properties:
                            host:
                              type: string
                            httpHeaders:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              type: array
                            path:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                            protocol:
                              type: string
                            scheme:
                              type: string
                          required:
                          - port
                          type: object
                        initialDelaySeconds:
                          format: int32
                          type: integer
                        periodSeconds:
                          format: int32
                          type: integer
                        successThreshold:
                          format: int32
                          type: integer
                        tcpSocket:
                          properties:
                            host:
                              type: string
                            port:
                              x-kubernetes-int-or-string: true
                          required:
                          - port
                          type: object
                        terminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        timeoutSeconds:
                          format: int32
                          type: integer
                      type: object
                    stdin:
                      type: boolean
                    stdinOnce:
                      type: boolean
                    terminationMessagePath:
                      type: string
                    terminationMessagePolicy:
                      type: string
                    tty:
                      type: boolean
                    volumeDevices:
                      items:
                        properties:
                          devicePath:
                            type: string
                          name:
                            type: string
                        required:
                        - devicePath
                        - name
                        type: object
                      type: array
                    volumeMounts:
                      items:
                        properties:
                          bindMountOptions:
                            items:
                              type: string
                            type: array
                          mountPath:
                            type: string
                          mountPropagation:
                            type: string
                          name:
                            type: string
                          readOnly:
                            type: boolean
                          recursiveReadOnly:
                            type: string
                          subPath:
                            type: string
                          subPathExpr:
                            type: string
                        required:
                        - mountPath
                        - name
                        type: object
                      type: array
                    workingDir:
                      type: string
                  required:
                  - name
                  type: object
                type: array
              sidecarVolumes:
                description: Volumes for `sidecarContainers`.
                items:
                  properties:
                    awsElasticBlockStore:
                      properties:
                        fsType:
                          type: string
                        partition:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    azureDisk:
                      properties:
                        cachingMode:
                          type: string
                        diskName:
                          type: string
                        diskURI:
                          type: string
                        fsType:
                          type: string
                        kind:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - diskName
                      - diskURI
                      type: object
                    azureFile:
                      properties:
                        readOnly:
                          type: boolean
                        secretName:
                          type: string
                        shareName:
                          type: string
                      required:
                      - secretName
                      - shareName
                      type: object
                    cephfs:
                      properties:
                        monitors:
                          items:
                            type: string
                          type: array
                        path:
                          type: string
                        readOnly:
                          type: boolean
                        secretFile:
                          type: string
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          type: string
                      required:
                      - monitors
                      type: object
                    cinder:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    configMap:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              user:
                                format: int64
                                type: integer
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        name:
                          type: string
                        optional:
                          type: boolean
                      required:
                      - name
                      type: object
                    csi:
                      properties:
                        driver:
                          type: string
                        fsType:
                          type: string
                        nodePublishSecretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        readOnly:
                          type: boolean
                        volumeAttributes:
                          additionalProperties:
                            type: string
                          type: object
                      required:
                      - driver
                      type: object
                    downwardAPI:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              fieldRef:
                                properties:
                                  apiVersion:
                                    type: string
                                  fieldPath:
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              resourceFieldRef:
                                properties:
                                  containerName:
                                    type: string
                                  divisor:
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    type: string
                                required:
                                - resource
                                type: object
                              user:
                                format: int64
                                type: integer
                            required:
                            - path
                            type: object
                          type: array
                      type: object
                    emptyDir:
                      properties:
                        medium:
                          type: string
                        mode:
                          format: int32
                          type: integer
                        sizeLimit:
                          x-kubernetes-int-or-string: true
                      type: object
                    ephemeral:
                      properties:
                        volumeClaimTemplate:
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties:
                                    type: string
                                  type: object
                                creationTimestamp:
                                  format: date-time
                                  type: string
                                deletionGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                deletionTimestamp:
                                  format: date-time
                                  type: string
                                finalizers:
                                  items:
                                    type: string
                                  type: array
                                generateName:
                                  type: string
                                generation:
                                  format: int64
                                  type: integer
                                labels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                managedFields:
                                  items:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldsType:
                                        type: string
                                      fieldsV1:
                                        type: object
                                      manager:
                                        type: string
                                      operation:
                                        type: string
                                      subresource:
                                        type: string
                                      time:
                                        format: date-time
                                        type: string
                                    type: object
                                  type: array
                                name:
                                  type: string
                                namespace:
                                  type: string
                                ownerReferences:
                                  items:
                                    properties:
                                      apiVersion:
                                        type: string
                                      blockOwnerDeletion:
                                        type: boolean
                                      controller:
                                        type: boolean
                                      kind:
                                        type: string
                                      name:
                                        type: string
                                      uid:
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    - uid
                                    type: object
                                  type: array
                                resourceVersion:
                                  type: string
                                selfLink:
                                  type: string
                                uid:
                                  type: string
                              type: object
                            spec:
                              properties:
                                accessModes:
                                  items:
                                    type: string
                                  type: array
                                dataSource:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                dataSourceRef:
                                  properties:
                                    apiGroup:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                  required:
                                  - kind
                                  - name
                                  type: object
                                resources:
                                  properties:
                                    limits:
                                      additionalProperties:
                                        x-kubernetes-int-or-string: true
                                      type: object
                                    requests:
                                      additionalProperties:
                                        x-kubernetes-int-or-string: true
                                      type: object
                                  type: object
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                storageClassName:
                                  type: string
                                volumeAttributesClassName:
                                  type: string
                                volumeMode:
                                  type: string
                                volumeName:
                                  type: string
                              type: object
                          required:
                          - spec
                          type: object
                      type: object
                    fc:
                      properties:
                        fsType:
                          type: string
                        lun:
                          format: int32
                          type: integer
                        readOnly:
                          type: boolean
                        targetWWNs:
                          items:
                            type: string
                          type: array
                        wwids:
                          items:
                            type: string
                          type: array
                      type: object
                    flexVolume:
                      properties:
                        driver:
                          type: string
                        fsType:
                          type: string
                        options:
                          additionalProperties:
                            type: string
                          type: object
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - driver
                      type: object
                    flocker:
                      properties:
                        datasetName:
                          type: string
                        datasetUUID:
                          type: string
                      type: object
                    gcePersistentDisk:
                      properties:
                        fsType:
                          type: string
                        partition:
                          format: int32
                          type: integer
                        pdName:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - pdName
                      type: object
                    gitRepo:
                      properties:
                        directory:
                          type: string
                        repository:
                          type: string
                        revision:
                          type: string
                      required:
                      - repository
                      type: object
                    glusterfs:
                      properties:
                        endpoints:
                          type: string
                        path:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - endpoints
                      - path
                      type: object
                    hostPath:
                      properties:
                        path:
                          type: string
                        type:
                          type: string
                      required:
                      - path
                      type: object
                    image:
                      properties:
                        pullPolicy:
                          type: string
                        reference:
                          type: string
                      type: object
                    iscsi:
                      properties:
                        chapAuthDiscovery:
                          type: boolean
                        chapAuthSession:
                          type: boolean
                        fsType:
                          type: string
                        initiatorName:
                          type: string
                        iqn:
                          type: string
                        iscsiInterface:
                          type: string
                        lun:
                          format: int32
                          type: integer
                        portals:
                          items:
                            type: string
                          type: array
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        targetPortal:
                          type: string
                      required:
                      - iqn
                      - lun
                      - targetPortal
                      type: object
                    name:
                      type: string
                    nfs:
                      properties:
                        path:
                          type: string
                        readOnly:
                          type: boolean
                        server:
                          type: string
                      required:
                      - path
                      - server
                      type: object
                    persistentVolumeClaim:
                      properties:
                        claimName:
                          type: string
                        readOnly:
                          type: boolean
                      required:
                      - claimName
                      type: object
                    photonPersistentDisk:
                      properties:
                        fsType:
                          type: string
                        pdID:
                          type: string
                      required:
                      - pdID
                      type: object
                    portworxVolume:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        volumeID:
                          type: string
                      required:
                      - volumeID
                      type: object
                    projected:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        sources:
                          items:
                            properties:
                              clusterTrustBundle:
                                properties:
                                  labelSelector:
                                    properties:
                                      matchExpressions:
                                        items:
                                          properties:
                                            key:
                                              type: string
                                            operator:
                                              type: string
                                            values:
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        type: object
                                    type: object
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                  path:
                                    type: string
                                  signerName:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                              configMap:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              downwardAPI:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        fieldRef:
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        resourceFieldRef:
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - path
                                      type: object
                                    type: array
                                type: object
                              podCertificate:
                                properties:
                                  certificateChainPath:
                                    type: string
                                  credentialBundlePath:
                                    type: string
                                  keyPath:
                                    type: string
                                  keyType:
                                    type: string
                                  maxExpirationSeconds:
                                    format: int32
                                    type: integer
                                  signerName:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                  userAnnotations:
                                    additionalProperties:
                                      type: string
                                    type: object
                                required:
                                - keyType
                                - signerName
                                type: object
                              secret:
                                properties:
                                  items:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        mode:
                                          format: int32
                                          type: integer
                                        path:
                                          type: string
                                        user:
                                          format: int64
                                          type: integer
                                      required:
                                      - key
                                      - path
                                      type: object
                                    type: array
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              serviceAccountToken:
                                properties:
                                  audience:
                                    type: string
                                  expirationSeconds:
                                    format: int64
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                            type: object
                          type: array
                      type: object
                    quobyte:
                      properties:
                        group:
                          type: string
                        readOnly:
                          type: boolean
                        registry:
                          type: string
                        tenant:
                          type: string
                        user:
                          type: string
                        volume:
                          type: string
                      required:
                      - registry
                      - volume
                      type: object
                    rbd:
                      properties:
                        fsType:
                          type: string
                        image:
                          type: string
                        keyring:
                          type: string
                        monitors:
                          items:
                            type: string
                          type: array
                        pool:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          type: string
                      required:
                      - image
                      - monitors
                      type: object
                    scaleIO:
                      properties:
                        fsType:
                          type: string
                        gateway:
                          type: string
                        protectionDomain:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        sslEnabled:
                          type: boolean
                        storageMode:
                          type: string
                        storagePool:
                          type: string
                        system:
                          type: string
                        volumeName:
                          type: string
                      required:
                      - gateway
                      - secretRef
                      - system
                      type: object
                    secret:
                      properties:
                        defaultMode:
                          format: int32
                          type: integer
                        defaultUser:
                          format: int64
                          type: integer
                        items:
                          items:
                            properties:
                              key:
                                type: string
                              mode:
                                format: int32
                                type: integer
                              path:
                                type: string
                              user:
                                format: int64
                                type: integer
                            required:
                            - key
                            - path
                            type: object
                          type: array
                        optional:
                          type: boolean
                        secretName:
                          type: string
                      type: object
                    storageos:
                      properties:
                        fsType:
                          type: string
                        readOnly:
                          type: boolean
                        secretRef:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        volumeName:
                          type: string
                        volumeNamespace:
                          type: string
                      type: object
                    vsphereVolume:
                      properties:
                        fsType:
                          type: string
                        storagePolicyID:
                          type: string
                        storagePolicyName:
                          type: string
                        volumePath:
                          type: string
                      required:
                      - volumePath
                      type: object
                  required:
                  - name
                  type: object
                type: array
              tolerations:
                description: The pods' tolerations.
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      type: string
                  type: object
                type: array
              topics:
                description: m3msg topics. One that is dropped from this list is kept.
                items:
                  properties:
                    consumerServices:
                      description: Services that consume it. Any others that it has
                        are left alone.
                      items:
                        properties:
                          consumptionType:
                            description: '`Shared` (the default): one instance gets
                              each message. `Replicated`: every replica does.'
                            enum:
                            - Shared
                            - Replicated
                            type: string
                          environment:
                            description: Defaults to the cluster's, `<namespace>/<name>`.
                            type: string
                          messageTTL:
                            description: How long a message is retried, such as `5m`.
                              Without it, for ever.
                            maxLength: 32
                            pattern: ^(0|([0-9]+d)?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))*)$
                            type: string
                          name:
                            description: The service's name, such as `m3aggregator`.
                            type: string
                          zone:
                            description: Defaults to `spec.zone`.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      description: The topic's name.
                      type: string
                    numberOfShards:
                      description: Its shards. M3 cannot change them.
                      format: int32
                      maximum: 65536
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - numberOfShards
                  type: object
                maxItems: 32
                type: array
              volumeGrowth:
                description: Expand each volume as it fills. The size in `dataDirVolumeClaimTemplate`
                  stays the least that one has.
                properties:
                  by:
                    description: The least that an expansion adds. Defaults to `25%`.
                    maxLength: 4
                    pattern: ^(100|[1-9][0-9]?)%$
                    type: string
                  limit:
                    description: The largest size that a volume is given, such as
                      `2Ti`.
                    type: string
                  threshold:
                    description: How full a volume may get before it is expanded.
                      Defaults to `80%`.
                    maxLength: 4
                    pattern: ^(100|[1-9][0-9]?)%$
                    type: string
                required:
                - limit
                type: object
              zone:
                description: M3's name for its etcd cluster, not a cloud zone. Defaults
                  to `embedded`. Immutable.
                maxLength: 63
                pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
                type: string
            required:
            - image
            - replicationFactor
            - numberOfShards
            - isolationGroups
            type: object
            x-kubernetes-validations:
            - fieldPath: .isolationGroups
              message: give as many groups as replicationFactor
              rule: '!has(self.isolationGroups) || size(self.isolationGroups) == self.?replicationFactor.orValue(0)'
            - fieldPath: .isolationGroups
              message: two groups have the same name; rename one
              rule: '!has(self.isolationGroups) || self.isolationGroups.all(g, !has(g.name)
                || self.isolationGroups.exists_one(other, has(other.name) && other.name
                == g.name))'
            - fieldPath: .isolationGroups
              message: numInstances cannot be above numberOfShards, since each node
                needs a shard
              rule: '!has(self.isolationGroups) || self.isolationGroups.all(g, g.?numInstances.orValue(0)
                <= self.?numberOfShards.orValue(0))'
            - fieldPath: .replicationFactor
              message: replicationFactor cannot be changed; create a new cluster instead
              rule: oldSelf.?replicationFactor.orValue(0) < 1 || self.?replicationFactor.orValue(0)
                == oldSelf.replicationFactor
            - fieldPath: .numberOfShards
              message: numberOfShards cannot be changed; create a new cluster instead
              rule: oldSelf.?numberOfShards.orValue(0) < 1 || self.?numberOfShards.orValue(0)
                == oldSelf.numberOfShards
            - fieldPath: .zone
              message: zone cannot be changed; create a new cluster instead
              rule: '(self.?zone.orValue('''') == '''' ? ''embedded'' : self.zone)
                == (oldSelf.?zone.orValue('''') == '''' ? ''embedded'' : oldSelf.zone)
                || (has(oldSelf.zone) && !oldSelf.zone.matches(r''^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$''))'
            - fieldPath: .nodeEndpointFormat
              message: nodeEndpointFormat cannot be changed; create a new cluster
                instead
              rule: '(self.?nodeEndpointFormat.orValue('''') == '''' ? ''{{ .PodName
                }}.{{ .M3DBService }}:{{ .Port }}'' : self.nodeEndpointFormat) ==
                (oldSelf.?nodeEndpointFormat.orValue('''') == '''' ? ''{{ .PodName
                }}.{{ .M3DBService }}:{{ .Port }}'' : oldSelf.nodeEndpointFormat)
                || (has(oldSelf.nodeEndpointFormat) && !oldSelf.nodeEndpointFormat.matches(r''^(([A-Za-z0-9_.-]|\{\{[-
                ]*\.(PodName|PodNamespace|M3DBService|Port)[- ]*\}\})*\{\{[- ]*\.(PodName)[-
                ]*\}\}([A-Za-z0-9_.-]|\{\{[- ]*\.(PodName|PodNamespace|M3DBService|Port)[-
                ]*\}\})*:(\{\{[- ]*\.(Port)[- ]*\}\}|[0-9]{1,4}|[0-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$''))'
            - fieldPath: .parallelPodManagement
              message: parallelPodManagement cannot be changed to false; create a
                new cluster instead
              rule: self.?parallelPodManagement.orValue(true) || !oldSelf.?parallelPodManagement.orValue(true)
            - fieldPath: .dataDirVolumeClaimTemplate
              message: dataDirVolumeClaimTemplate cannot be added or removed; create
                a new cluster instead
              rule: has(self.dataDirVolumeClaimTemplate) == has(oldSelf.dataDirVolumeClaimTemplate)
            - fieldPath: .isolationGroups
              message: a group's name cannot be changed; their order can
              rule: '!has(oldSelf.isolationGroups) || !has(self.isolationGroups) ||
                size(oldSelf.isolationGroups) != size(self.isolationGroups) || oldSelf.isolationGroups.all(old,
                old.?name.orValue('''') == '''' || !old.name.matches(r''^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$'')
                || self.isolationGroups.exists(g, has(g.name) && g.name == old.name))'
            - fieldPath: .namespaces
              message: two namespaces have the same name; rename one
              rule: '!has(self.namespaces) || self.namespaces.all(n, !has(n.name)
                || self.namespaces.exists_one(other, has(other.name) && other.name
                == n.name))'
            - fieldPath: .deleteNamespaces
              message: names a namespace that spec.namespaces also has; keep it in
                one list
              rule: '!has(self.namespaces) || !has(self.deleteNamespaces) || self.namespaces.all(n,
                !has(n.name) || !(n.name in self.deleteNamespaces))'
            - fieldPath: .hibernate
              message: needs dataDirVolumeClaimTemplate, since the pods' data would
                go with them
              rule: '!self.?hibernate.orValue(false) || has(self.dataDirVolumeClaimTemplate)'
            - fieldPath: .restoreFrom
              message: restoreFrom acts only on a new cluster; create one under another
                name
              rule: '!has(self.restoreFrom) || has(oldSelf.restoreFrom)'
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw, and what it is waiting for.
            properties:
              acceptedRules:
                description: Digests of the downsampling rules that the spec has had,
                  and that are therefore never refused.
                items:
                  type: string
                type: array
              aggregators:
                description: The aggregators, if there are any.
                properties:
                  desired:
                    description: Pods in the spec, two for each pair.
                    minimum: 0
                    type: integer
                  healthy:
                    description: Pods that lead, or could take over with no loss.
                    minimum: 0
                    type: integer
                  leaders:
                    description: The pod of each pair's leader.
                    items:
                      type: string
                    type: array
                  movingShards:
                    description: Shards on their way to another pair.
                    minimum: 0
                    type: integer
                  outdated:
                    description: The pods that have yet to restart with the current
                      spec.
                    items:
                      type: string
                    type: array
                  unusedSince:
                    description: 'Once they are removed from the spec: since when
                      no coordinator sends to them, in Unix seconds.'
                    format: int64
                    type: integer
                type: object
              backup:
                description: The backups, if the spec has `backup`.
                properties:
                  due:
                    description: The first time of `schedule` after the last backup.
                      It lies in the past while backups are late.
                    type: string
                  last:
                    description: The newest M3DBBackup that completed, and was not
                      found damaged.
                    type: string
                  lastTime:
                    description: Its recorded time.
                    type: string
                  lastVerified:
                    description: The newest M3DBBackup that passed a verification.
                    type: string
                  lastVerifiedTime:
                    description: Its recorded time.
                    type: string
                  problem:
                    description: Why the latest backup failed, or did not prune.
                    type: string
                  running:
                    description: The M3DBBackup that is under way.
                    type: string
                  schedule:
                    description: How far `schedule` has come.
                    properties:
                      actedAt:
                        description: When it last acted on the schedule, in Unix seconds.
                        format: int64
                        type: integer
                      settings:
                        description: A digest of the schedule, its time zone and the
                          destination.
                        type: string
                      since:
                        description: When the operator first saw those, in Unix seconds.
                        format: int64
                        type: integer
                    type: object
                  verificationDue:
                    description: The same for `verifySchedule` and the last verification
                      that passed.
                    type: string
                  verificationProblem:
                    description: Why the latest verification did not pass.
                    type: string
                  verifySchedule:
                    description: How far `verifySchedule` has come.
                    properties:
                      actedAt:
                        description: When it last acted on the schedule, in Unix seconds.
                        format: int64
                        type: integer
                      settings:
                        description: A digest of the schedule, its time zone and the
                          destination.
                        type: string
                      since:
                        description: When the operator first saw those, in Unix seconds.
                        format: int64
                        type: integer
                    type: object
                type: object
              blockers:
                description: What stands between the cluster and its spec, most serious
                  first.
                items:
                  properties:
                    advice:
                      description: What a person can do.
                      type: string
                    gate:
                      description: The rule that does not hold yet. The runbook has
                        an entry for each.
                      type: string
                    message:
                      description: What is the case.
                      type: string
                    object:
                      description: The object or field concerned.
                      type: string
                    remedy:
                      description: 'The same for programs: `Wait`, the request or
                        consent that would help, or `Other`.'
                      enum:
                      - Other
                      - Wait
                      - Update
                      - Promote
                      - Retry
                      - Restore
                      - Replace
                      - AcceptDataLoss
                      - ShortenRetention
                      - TakeOverKeys
                      - CancelMove
                      - MoveEtcd
                      type: string
                  type: object
                type: array
              conditions:
                description: Ready, Available, Reconciling, Stalled, PlacementInitialized,
                  PodsBootstrapping and AnswersComplete.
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
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The condition's name.
                      type: string
                  type: object
                type: array
              coordinators:
                description: The dedicated coordinators, if the spec has any.
                properties:
                  desired:
                    description: Pods in the spec.
                    minimum: 0
                    type: integer
                  history:
                    description: Its latest revisions, oldest first. The ConfigMap
                      `m3db-coordinators-<cluster>-<revision>` holds each.
                    items:
                      properties:
                        image:
                          description: Its image.
                          type: string
                        number:
                          description: Counts up from 1.
                          minimum: 0
                          type: integer
                        outcome:
                          description: '`InProgress`, `Completed`, `Failed`, `Aborted`
                            or `Superseded`.'
                          enum:
                          - InProgress
                          - Completed
                          - Failed
                          - Aborted
                          - Superseded
                          type: string
                        revision:
                          description: Its revision. For the nodes, the ConfigMap
                            `m3db-revision-<cluster>-<revision>` holds its fields.
                          type: string
                        time:
                          description: When its rollout began.
                          type: string
                      type: object
                    type: array
                  ready:
                    description: Pods that take requests.
                    minimum: 0
                    type: integer
                  revision:
                    description: 'The revision of `spec.coordinator`: a digest of
                      its image, resources and config.'
                    type: string
                  scaling:
                    description: Whether only their number is changing, during which
                      the cluster stays Ready.
                    type: boolean
                  selector:
                    description: The label selector of their pods, for an autoscaler.
                    type: string
                  updated:
                    description: Pods that run the current spec.
                    minimum: 0
                    type: integer
                type: object
              etcd:
                description: The managed etcd, if there is one.
                properties:
                  certificatesEnd:
                    description: When the first certificate ends that a pod relies
                      on, in Unix seconds.
                    format: int64
                    type: integer
                  desired:
                    description: Members in the spec.
                    minimum: 0
                    type: integer
                  healthy:
                    description: Members that vote and answer.
                    minimum: 0
                    type: integer
                  leader:
                    description: The pod of the leader; empty without a quorum.
                    type: string
                  outdated:
                    description: The pods that have yet to restart with the current
                      spec.
                    items:
                      type: string
                    type: array
                  writingSince:
                    description: When the operator last set out to change the placement
                      or the namespaces, in Unix seconds; 0 once its copy is known
                      to have the result.
                    format: int64
                    type: integer
                type: object
              groups:
                description: Counts and revisions for each isolation group.
                items:
                  properties:
                    currentVolumes:
                      description: Its pods' volumes that have the size and the class
                        of the current spec.
                      minimum: 0
                      type: integer
                    desired:
                      description: Nodes in the spec.
                      minimum: 0
                      type: integer
                    desiredRevision:
                      description: The revision of the current spec.
                      type: string
                    desiredStorageClass:
                      description: The storage class that the current spec gives it;
                        empty for the default.
                      type: string
                    disk:
                      description: How full its volumes are, where the kubelets tell.
                      properties:
                        percent:
                          description: How full that is.
                          minimum: 0
                          type: integer
                        pod:
                          description: The pod with the fullest volume.
                          type: string
                        volumes:
                          description: Each volume whose use is known.
                          items:
                            properties:
                              mebibytes:
                                description: The size of its file system.
                                minimum: 0
                                type: integer
                              percent:
                                description: How full it is.
                                minimum: 0
                                type: integer
                              pod:
                                description: The pod that mounts it.
                                type: string
                            type: object
                          type: array
                      type: object
                    healthy:
                      description: Members that serve all their shards.
                      minimum: 0
                      type: integer
                    members:
                      description: Nodes in the placement.
                      minimum: 0
                      type: integer
                    movingShards:
                      description: Shards on their way to one of its nodes.
                      minimum: 0
                      type: integer
                    name:
                      description: The group's name.
                      type: string
                    revision:
                      description: The revision of the spec that its StatefulSet has.
                      type: string
                    statefulSet:
                      description: Its StatefulSet.
                      type: string
                    updated:
                      description: Pods that run the current spec.
                      minimum: 0
                      type: integer
                  type: object
                type: array
              history:
                description: The latest rollouts, oldest first.
                items:
                  properties:
                    image:
                      description: Its image.
                      type: string
                    number:
                      description: Counts up from 1.
                      minimum: 0
                      type: integer
                    outcome:
                      description: '`InProgress`, `Completed`, `Failed`, `Aborted`
                        or `Superseded`.'
                      enum:
                      - InProgress
                      - Completed
                      - Failed
                      - Aborted
                      - Superseded
                      type: string
                    revision:
                      description: Its revision. For the nodes, the ConfigMap `m3db-revision-<cluster>-<revision>`
                        holds its fields.
                      type: string
                    time:
                      description: When its rollout began.
                      type: string
                  type: object
                type: array
              keepsSenders:
                description: Whether the Service keeps each sender on one coordinator.
                type: boolean
              losses:
                description: 'What `operator.m3db.io/accept-data-loss` would give
                  up, and all that it covers: host IDs, or `placement`.'
                items:
                  type: string
                type: array
              measurements:
                description: The latest measurements of the last rollout that had
                  steps or an analysis, oldest first.
                items:
                  properties:
                    background:
                      description: Whether it is of `spec.rollout.analysis`, and was
                        only taken during that step.
                      type: boolean
                    message:
                      description: Why it did not pass.
                      type: string
                    provider:
                      description: '`prometheus`, `web` or `job`.'
                      type: string
                    result:
                      description: '`Passed`, `Failed`, `Inconclusive` where the answer
                        had nothing to judge, or `Error` where there was no answer.'
                      enum:
                      - Passed
                      - Failed
                      - Inconclusive
                      - Error
                      type: string
                    step:
                      description: The index of its step in `spec.rollout.steps`.
                      minimum: 0
                      type: integer
                    time:
                      description: When it was recorded.
                      type: string
                    value:
                      description: What was measured.
                      type: string
                  type: object
                type: array
              message:
                description: The state, in a sentence.
                type: string
              namespaces:
                description: Every namespace in the spec or in M3.
                items:
                  properties:
                    message:
                      description: Why it is not ready, or how it differs from the
                        spec.
                      type: string
                    name:
                      description: The namespace's name.
                      type: string
                    ready:
                      description: Whether M3 has it and coordinators may use it.
                      type: boolean
                  type: object
                type: array
              nextWindow:
                description: When the next of `spec.rollout.windows` begins.
                type: string
              nodes:
                description: Healthy nodes over desired nodes.
                type: string
              notices:
                description: Things worth knowing that block nothing.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes;
                  -1 until the operator has seen one.
                format: int64
                type: integer
              requests:
                description: Those that apply now, of `update`, `restart`, `pause`,
                  `promote`, `promote-all`, `abort` and `retry`.
                items:
                  type: string
                type: array
              restore:
                description: The restore, if the cluster was created with `restoreFrom`.
                properties:
                  backup:
                    description: The backup's name.
                    type: string
                  phase:
                    description: '`Reading`, `Filling`, `Starting`, `Reindexing`,
                      `Checking` and then `Completed`. It ends as `Unchecked` if the
                      backup has no sample series, or if `spec.restoreFrom` is removed
                      between the filling and the check.'
                    enum:
                    - Reading
                    - Filling
                    - Starting
                    - Reindexing
                    - Checking
                    - Completed
                    - Unchecked
                    type: string
                  series:
                    description: How many sample series the restored nodes answered
                      for.
                    minimum: 0
                    type: integer
                  source:
                    description: A digest of the place and the name that it was looked
                      up by.
                    type: string
                  steps:
                    description: The operator's notes on the Jobs of the present phase.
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
                              description: The hash of a node's part of a backup,
                                or the name of a backup.
                              type: string
                            problem:
                              description: Why it failed.
                              properties:
                                kind:
                                  description: '`Passing` may go away by itself, `Refused`
                                    needs a correction, and `Damaged` says that a
                                    backup is not whole.'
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
                              description: A backup's recorded time, or that of the
                                oldest one that `keep` keeps, in Unix seconds.
                              format: int64
                              type: integer
                            uploadedBytes:
                              description: The bytes that the bucket did not have
                                yet.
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
                    description: Its recorded time.
                    type: string
                type: object
              revision:
                description: 'The revision of the spec: a digest of the fields that
                  make the pods what they are.'
                type: string
              rollout:
                description: The rollout that is under way, or that failed.
                properties:
                  approved:
                    description: Whether a retry stands in for the update annotations.
                    type: boolean
                  background:
                    description: Where `spec.rollout.analysis` stands. Absent if it
                      does not apply, or was passed over.
                    properties:
                      since:
                        description: When the first updated pod was up, or the analysis
                          was last taken up again.
                        type: string
                      tally:
                        description: Its measurements since then.
                        properties:
                          errors:
                            description: The provider's errors since it last answered.
                            minimum: 0
                            type: integer
                          failed:
                            description: Those that failed.
                            minimum: 0
                            type: integer
                          inconclusive:
                            description: Those that had nothing to judge.
                            minimum: 0
                            type: integer
                          passed:
                            description: Measurements of the analysis that passed.
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  errors:
                    description: The provider's errors since it last answered.
                    minimum: 0
                    type: integer
                  failed:
                    description: Measurements of the current step that failed.
                    minimum: 0
                    type: integer
                  failure:
                    description: Why it failed or was aborted.
                    type: string
                  group:
                    description: The group whose pods are being restarted.
                    type: string
                  groups:
                    description: The groups that it changes.
                    items:
                      type: string
                    type: array
                  idleSince:
                    description: Since when it has been due to make progress, and
                      has made none.
                    type: string
                  inconclusive:
                    description: Measurements of the current step that had nothing
                      to judge.
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    description: How many may be down at once.
                    minimum: 0
                    type: integer
                  passed:
                    description: Measurements of the current step that passed.
                    minimum: 0
                    type: integer
                  phase:
                    description: '`Progressing`, `Paused`, `Failed`, `RollingBack`
                      or `RolledBack`.'
                    enum:
                    - Progressing
                    - Paused
                    - Failed
                    - RollingBack
                    - RolledBack
                    type: string
                  revision:
                    description: The revision of the spec that is being rolled out;
                      empty for a restart.
                    type: string
                  step:
                    description: Steps that are done, and so the index of the current
                      one in `spec.rollout.steps`.
                    minimum: 0
                    type: integer
                  stepSince:
                    description: When the current step began.
                    type: string
                  steps:
                    description: Steps in all. A restart, a rollback and a return
                      to the last completed revision take none.
                    minimum: 0
                    type: integer
                  stepsDigest:
                    description: A digest of the steps. They start over when it changes.
                    type: string
                  total:
                    description: All its pods.
                    minimum: 0
                    type: integer
                  totalPods:
                    description: All their pods.
                    minimum: 0
                    type: integer
                  updated:
                    description: Its pods that have been restarted.
                    minimum: 0
                    type: integer
                  updatedPods:
                    description: Their pods that are updated and up.
                    minimum: 0
                    type: integer
                type: object
              rules:
                description: How many rules of `spec.rules` etcd has. Absent unless
                  the operator keeps the rules there.
                minimum: 0
                type: integer
              startedEmpty:
                description: Whether the cluster began with no data when this resource
                  was created, so that it has no older block.
                type: boolean
              state:
                description: 'Health alone: `green`, `yellow` (a replica is down or
                  moving), `red` (a shard lacks its majority) or `hibernating`.'
                type: string
              steered:
                description: How many times the annotation `operator.m3db.io/rollout`
                  has been acted on.
                minimum: 0
                type: integer
              stopsAt:
                description: When a hibernation may stop the pods, since the aggregators'
                  open windows are out.
                type: string
              turn:
                description: The one group that the operator may disturb just now.
                properties:
                  group:
                    description: The group's name, or in another tier the pod's.
                    type: string
                  holder:
                    description: The operator process that took the turn.
                    type: string
                  sharedUntil:
                    description: Until when an earlier holder might still act, in
                      Unix seconds.
                    format: int64
                    type: integer
                  since:
                    description: When it did, in Unix seconds.
                    format: int64
                    type: integer
                  tier:
                    description: '`etcd` or `aggregators`; absent for the nodes.'
                    enum:
                    - nodes
                    - coordinators
                    - etcd
                    - aggregators
                    type: string
                type: object
              waking:
                description: True from the start of a hibernation until every node
                  is up again.
                type: boolean
            type: object
        required:
        - spec
        title: M3DBCluster
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have no dot and at most 47 characters, to fit
            Service and pod names
          optionalOldSelf: true
          rule: oldSelf.hasValue() || (size(self.metadata.name) <= 47 && !self.metadata.name.contains('.'))
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.coordinators.selector
        specReplicasPath: .spec.coordinator.replicas
        statusReplicasPath: .status.coordinators.ready
      status: {}
---
# Source: m3db-operator/templates/crd.yaml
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
        description: One backup of an M3DBCluster, to the destination in its spec.backup.
          Deleting this leaves the bucket alone.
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
              message: no operator has taken it up; spec.cluster must name an M3DBCluster
                of this namespace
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
                description: '`Ready` is true while it can be restored, as far as
                  is known. `Verified` says whether that was proven.'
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
                      description: '`True`, `False` or `Unknown`.'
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
                description: The only isolation group that it holds, if `spec.backup.group`
                  was set.
                type: string
              message:
                description: What it is doing or waiting for, or why it failed.
                type: string
              nodes:
                description: The nodes to copy.
                minimum: 0
                type: integer
              phase:
                description: '`Pending`, `Running`, `Completed` or `Failed`; `Expired`
                  once `keep` has taken it from the bucket.'
                enum:
                - Pending
                - Running
                - Completed
                - Failed
                - Expired
                type: string
              steps:
                description: The operator's notes on its Jobs, and once it has completed
                  on what was pruned.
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
                          description: The hash of a node's part of a backup, or the
                            name of a backup.
                          type: string
                        problem:
                          description: Why it failed.
                          properties:
                            kind:
                              description: '`Passing` may go away by itself, `Refused`
                                needs a correction, and `Damaged` says that a backup
                                is not whole.'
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
                          description: A backup's recorded time, or that of the oldest
                            one that `keep` keeps, in Unix seconds.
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
                description: The recorded time. The backup holds every sample that
                  was acknowledged before it.
                type: string
              uploadedBytes:
                description: How much of that the bucket did not have yet.
                format: int64
                type: integer
              verification:
                description: The latest verification. The annotation `operator.m3db.io/verify`
                  asks for one.
                properties:
                  checkedNodes:
                    description: The nodes whose copies have passed.
                    minimum: 0
                    type: integer
                  message:
                    description: What it is doing, or what it found.
                    type: string
                  phase:
                    description: '`Running`, `Passed`, `Damaged`, or `Failed` if it
                      could not be carried out.'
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
                              description: The hash of a node's part of a backup,
                                or the name of a backup.
                              type: string
                            problem:
                              description: Why it failed.
                              properties:
                                kind:
                                  description: '`Passing` may go away by itself, `Refused`
                                    needs a correction, and `Damaged` says that a
                                    backup is not whole.'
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
                              description: A backup's recorded time, or that of the
                                oldest one that `keep` keeps, in Unix seconds.
                              format: int64
                              type: integer
                            uploadedBytes:
                              description: The bytes that the bucket did not have
                                yet.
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

---
# Source: m3db-operator/templates/kubelet-stats.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: m3db-operator-stats
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
rules:
  - apiGroups: [""]
    resources: [nodes/stats]
    verbs: [get]
---
# Source: m3db-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "m3db-operator"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
rules:
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [operator.m3db.io]
    resources: [m3dbbackups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters/status, m3dbbackups/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews, subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [nodes, persistentvolumes]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
---
# Source: m3db-operator/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: m3db-operator-view
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters, m3dbclusters/scale, m3dbclusters/status, m3dbbackups, m3dbbackups/status]
    verbs: [get, list, watch]
---
# Source: m3db-operator/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: m3db-operator-edit
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Not status, which holds a rollout's progress and is the operator's alone to write.
  - apiGroups: [operator.m3db.io]
    resources: [m3dbclusters, m3dbclusters/scale, m3dbbackups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]

---
# Source: m3db-operator/templates/kubelet-stats.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: m3db-operator-stats
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: m3db-operator-stats
subjects:
  - kind: ServiceAccount
    name: m3db-operator-stats
    namespace: "default"

---
# Source: m3db-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "m3db-operator"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "m3db-operator"
subjects:
  - kind: ServiceAccount
    name: "m3db-operator"
    namespace: "default"
---
# Source: m3db-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: m3db-operator-leader
  namespace: "default"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["m3db-operator"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [m3db-operator-stats]
    verbs: [create]
---
# Source: m3db-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: m3db-operator-leader
  namespace: "default"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: m3db-operator-leader
subjects:
  - kind: ServiceAccount
    name: "m3db-operator"
    namespace: "default"

---
# Source: m3db-operator/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  name: m3db-operator-metrics
  namespace: "default"
  labels:
    name: "m3db-operator"
    operator.m3db.io/component: operator
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  clusterIP: None
  selector:
    name: "m3db-operator"
    operator.m3db.io/component: operator
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}

---
# Source: m3db-operator/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "m3db-operator"
  namespace: "default"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      name: "m3db-operator"
      operator.m3db.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: m3db-operator
        app.kubernetes.io/version: v0.16.0
        name: m3db-operator
        operator.m3db.io/component: operator
    spec:
      serviceAccountName: "m3db-operator"
      securityContext:
        runAsGroup: 65534
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              name: "m3db-operator"
              operator.m3db.io/component: operator
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              name: "m3db-operator"
              operator.m3db.io/component: operator
      containers:
        - name: m3db-operator
          image: "m3db-operator:v0.16.0"
          args:
            - --operator-name=m3db-operator
            - --disk-interval=60
          env:
            - name: ENVIRONMENT
              value: "production"
            - name: MOVER_IMAGE
              value: "m3db-operator:v0.16.0"
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true

---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "m3db-operator.default.prevent-delete"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [operator.m3db.io]
        apiVersions: ["*"]
        resources: [m3dbclusters]
        operations: [DELETE]
  validations:
    - expression: "!has(oldObject.spec) || !has(oldObject.spec.preventDelete) || oldObject.spec.preventDelete != true"
      message: spec.preventDelete is set; set it to false first
      reason: Forbidden
    # In the foreground, Kubernetes deletes the sets without waiting for the operator's finalizer.
    - expression: >-
        oldObject.?spec.?frozen.orValue(false) != true || request.?options.?propagationPolicy.orValue(
        'foregroundDeletion' in oldObject.metadata.?finalizers.orValue([]) ? 'Foreground' : '') != 'Foreground'
      message: spec.frozen is set, and a deletion in the foreground would stop the pods at once; set it to false first
      reason: Forbidden
---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "m3db-operator.default.prevent-delete-namespace"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  # With Fail, no namespace at all could be deleted while the CRD is missing.
  failurePolicy: Ignore
  paramKind: {apiVersion: operator.m3db.io/v1alpha1, kind: M3DBCluster}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
  validations:
    - expression: params.?spec.?preventDelete.orValue(false) != true
      messageExpression: >-
        'm3dbcluster/' + params.metadata.name + ' has spec.preventDelete set, and its volumes would go too; set it to false first'
      reason: Forbidden
    - expression: params.?spec.?frozen.orValue(false) != true
      messageExpression: >-
        'm3dbcluster/' + params.metadata.name + ' has spec.frozen set, and its volumes would go too; set it to false first'
      reason: Forbidden
---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "m3db-operator.default.prevent-delete-crd"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        resourceNames: [m3dbclusters.operator.m3db.io]
        operations: [DELETE]
  validations:
    # A CRD's resources are deleted past every policy, and a policy cannot look for them in all namespaces.
    - expression: oldObject.metadata.?annotations[?'operator.m3db.io/delete-all-clusters'].orValue('') == 'true'
      message: >-
        every M3DBCluster would go with the CRD; if you mean that, annotate it with
        operator.m3db.io/delete-all-clusters=true. This guard is uninstalled with the operator, so do not simply try again
      reason: Forbidden
---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "m3db-operator.default.prevent-delete"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  policyName: "m3db-operator.default.prevent-delete"
  validationActions: [Deny]
---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "m3db-operator.default.prevent-delete-namespace"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  policyName: "m3db-operator.default.prevent-delete-namespace"
  # Each cluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# Source: m3db-operator/templates/prevent-delete.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "m3db-operator.default.prevent-delete-crd"
  labels:
    app.kubernetes.io/name: m3db-operator
    app.kubernetes.io/version: "v0.16.0"
spec:
  policyName: "m3db-operator.default.prevent-delete-crd"
  validationActions: [Deny]
