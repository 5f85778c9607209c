apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: components.freshet.dev
spec:
  group: freshet.dev
  names:
    categories:
    - freshet
    kind: Component
    plural: components
    singular: component
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Fetched\")].status"
      name: Fetched
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Applied\")].status"
      name: Applied
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.objects"
      name: Objects
      type: integer
    - jsonPath: ".status.summary"
      name: Status
      type: string
    - jsonPath: ".status.appliedRevision.digest"
      name: Digest
      priority: 1
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of objects that Freshet keeps equal to what a source says now.
        properties:
          spec:
            description: Where the objects come from, and how they are applied.
            properties:
              adopt:
                description: Take objects that Helm, Flux, Argo CD, Crossplane, Cluster API Operator or clusterctl has marked.
                type: boolean
              adoptFrom:
                description: On taking an object, take only this tool's fields, and leave those of kubectl and the others.
                enum:
                - ArgoCD
                - ClusterAPIOperator
                - Crossplane
                - Flux
                - Helm
                type: string
              clusterAPI:
                description: Installs the source as a Cluster API provider. It turns variables on.
                nullable: true
                properties:
                  additionalDeployments:
                    additionalProperties:
                      properties:
                        deployment:
                          description: Each field but `containers` replaces the manifest's.
                          nullable: true
                          properties:
                            affinity:
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            containers:
                              description: By name.
                              items:
                                properties:
                                  args:
                                    additionalProperties:
                                      type: string
                                    description: Flags with their dashes, such as --v, and their values.
                                    type: object
                                  command:
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  env:
                                    description: Each takes the place of the manifest's variable of its name.
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  imageUrl:
                                    nullable: true
                                    type: string
                                  name:
                                    type: string
                                  resources:
                                    nullable: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - name
                                type: object
                              type: array
                            imagePullSecrets:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nullable: true
                              type: array
                            nodeSelector:
                              additionalProperties:
                                type: string
                              nullable: true
                              type: object
                            replicas:
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            serviceAccountName:
                              nullable: true
                              type: string
                            tolerations:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nullable: true
                              type: array
                          type: object
                        manager:
                          nullable: true
                          properties:
                            additionalArgs:
                              additionalProperties:
                                type: string
                              description: Any other flags, with their dashes.
                              type: object
                            cacheNamespace:
                              description: "--namespace"
                              nullable: true
                              type: string
                            controller:
                              nullable: true
                              properties:
                                groupKindConcurrency:
                                  additionalProperties:
                                    format: uint16
                                    maximum: 65535.0
                                    minimum: 0.0
                                    type: integer
                                  description: "--<kind>-concurrency"
                                  type: object
                              type: object
                            featureGates:
                              additionalProperties:
                                type: boolean
                              description: They are merged into the manifest's --feature-gates.
                              type: object
                            health:
                              nullable: true
                              properties:
                                healthProbeBindAddress:
                                  description: "--health-addr"
                                  nullable: true
                                  type: string
                                livenessEndpointName:
                                  description: The path of the liveness probe.
                                  nullable: true
                                  type: string
                                readinessEndpointName:
                                  description: The path of the readiness probe.
                                  nullable: true
                                  type: string
                              type: object
                            leaderElection:
                              nullable: true
                              properties:
                                leaderElect:
                                  description: "--leader-elect. The other fields count only if it is true."
                                  nullable: true
                                  type: boolean
                                leaseDuration:
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                renewDeadline:
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                resourceName:
                                  description: With `resourceNamespace`, --leader-election-id
                                  nullable: true
                                  type: string
                                resourceNamespace:
                                  nullable: true
                                  type: string
                                retryPeriod:
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                              type: object
                            maxConcurrentReconciles:
                              description: "--max-concurrent-reconciles"
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            metrics:
                              nullable: true
                              properties:
                                bindAddress:
                                  description: "--metrics-bind-addr"
                                  nullable: true
                                  type: string
                                diagnosticsAddress:
                                  description: "--diagnostics-address"
                                  nullable: true
                                  type: string
                                insecureDiagnostics:
                                  description: "--insecure-diagnostics, if it is true"
                                  nullable: true
                                  type: boolean
                              type: object
                            profilerAddress:
                              description: "--profiler-address"
                              nullable: true
                              type: string
                            syncPeriod:
                              description: "--sync-period"
                              maxLength: 32
                              nullable: true
                              pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                              type: string
                            verbosity:
                              description: "--v. As with the operator, 1 leaves the manifest's."
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            webhook:
                              nullable: true
                              properties:
                                certDir:
                                  description: "--webhook-cert-dir"
                                  nullable: true
                                  type: string
                                host:
                                  description: "--webhook-host"
                                  nullable: true
                                  type: string
                                port:
                                  description: "--webhook-port"
                                  format: uint16
                                  maximum: 65535.0
                                  minimum: 0.0
                                  nullable: true
                                  type: integer
                              type: object
                          type: object
                      type: object
                    description: The same for other Deployments, by name.
                    type: object
                  additionalManifests:
                    description: A ConfigMap whose key `manifests` is read as part of the components.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  deployment:
                    description: For the provider's only Deployment, or of several for those named ca…-controller-manager.
                    nullable: true
                    properties:
                      affinity:
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      containers:
                        description: By name.
                        items:
                          properties:
                            args:
                              additionalProperties:
                                type: string
                              description: Flags with their dashes, such as --v, and their values.
                              type: object
                            command:
                              items:
                                type: string
                              nullable: true
                              type: array
                            env:
                              description: Each takes the place of the manifest's variable of its name.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            imageUrl:
                              nullable: true
                              type: string
                            name:
                              type: string
                            resources:
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                        type: array
                      imagePullSecrets:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        nullable: true
                        type: object
                      replicas:
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      serviceAccountName:
                        nullable: true
                        type: string
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                    type: object
                  flagOrder:
                    description: |-
                      The order of the flags that overrides add. The operator adds them in any order, and another
                      would restart a provider that is taken over.
                    items:
                      type: string
                    type: array
                  manager:
                    description: Flags for that Deployment's container `manager`, or else its first.
                    nullable: true
                    properties:
                      additionalArgs:
                        additionalProperties:
                          type: string
                        description: Any other flags, with their dashes.
                        type: object
                      cacheNamespace:
                        description: "--namespace"
                        nullable: true
                        type: string
                      controller:
                        nullable: true
                        properties:
                          groupKindConcurrency:
                            additionalProperties:
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              type: integer
                            description: "--<kind>-concurrency"
                            type: object
                        type: object
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: They are merged into the manifest's --feature-gates.
                        type: object
                      health:
                        nullable: true
                        properties:
                          healthProbeBindAddress:
                            description: "--health-addr"
                            nullable: true
                            type: string
                          livenessEndpointName:
                            description: The path of the liveness probe.
                            nullable: true
                            type: string
                          readinessEndpointName:
                            description: The path of the readiness probe.
                            nullable: true
                            type: string
                        type: object
                      leaderElection:
                        nullable: true
                        properties:
                          leaderElect:
                            description: "--leader-elect. The other fields count only if it is true."
                            nullable: true
                            type: boolean
                          leaseDuration:
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          renewDeadline:
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          resourceName:
                            description: With `resourceNamespace`, --leader-election-id
                            nullable: true
                            type: string
                          resourceNamespace:
                            nullable: true
                            type: string
                          retryPeriod:
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                        type: object
                      maxConcurrentReconciles:
                        description: "--max-concurrent-reconciles"
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      metrics:
                        nullable: true
                        properties:
                          bindAddress:
                            description: "--metrics-bind-addr"
                            nullable: true
                            type: string
                          diagnosticsAddress:
                            description: "--diagnostics-address"
                            nullable: true
                            type: string
                          insecureDiagnostics:
                            description: "--insecure-diagnostics, if it is true"
                            nullable: true
                            type: boolean
                        type: object
                      profilerAddress:
                        description: "--profiler-address"
                        nullable: true
                        type: string
                      syncPeriod:
                        description: "--sync-period"
                        maxLength: 32
                        nullable: true
                        pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                        type: string
                      verbosity:
                        description: "--v. As with the operator, 1 leaves the manifest's."
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      webhook:
                        nullable: true
                        properties:
                          certDir:
                            description: "--webhook-cert-dir"
                            nullable: true
                            type: string
                          host:
                            description: "--webhook-host"
                            nullable: true
                            type: string
                          port:
                            description: "--webhook-port"
                            format: uint16
                            maximum: 65535.0
                            minimum: 0.0
                            nullable: true
                            type: integer
                        type: object
                    type: object
                  name:
                    description: Such as aws, or cluster-api for the core provider.
                    maxLength: 45
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  type:
                    enum:
                    - Core
                    - Bootstrap
                    - ControlPlane
                    - Infrastructure
                    - IPAM
                    - RuntimeExtension
                    - Addon
                    type: string
                  version:
                    description: |-
                      The version, where the source does not say it. It is checked against metadata.yaml, and
                      against the one that is installed.
                    maxLength: 255
                    nullable: true
                    pattern: "^v?[0-9]+\\.[0-9]+\\.[0-9]+([-+].+)?$"
                    type: string
                required:
                - name
                - type
                type: object
              deletionPolicy:
                default: Orphan
                description: Whether deleting the Component leaves its objects (Orphan) or deletes them (Delete).
                enum:
                - Orphan
                - Delete
                type: string
              dependsOn:
                description: What must be healthy before a new revision is applied.
                items:
                  description: A Component; or, with `apiVersion` and `kind`, any object.
                  properties:
                    apiVersion:
                      nullable: true
                      pattern: "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"
                      type: string
                    kind:
                      nullable: true
                      type: string
                    name:
                      pattern: "^[^./%][^/%]*$"
                      type: string
                    namespace:
                      description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                      maxLength: 63
                      nullable: true
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set both apiVersion and kind, or neither
                    rule: has(self.apiVersion) == has(self.kind)
                maxItems: 50
                type: array
              drift:
                default:
                  addedFields: Remove
                  mode: Repair
                description: What is done about changes in the cluster.
                properties:
                  addedFields:
                    default: Remove
                    description: Remove or Keep what a person added with kubectl edit, patch, apply, replace or set.
                    enum:
                    - Remove
                    - Keep
                    type: string
                  ignore:
                    description: Fields that are sent at creation, and then left to others.
                    items:
                      properties:
                        paths:
                          description: JSON pointers, such as /spec/replicas.
                          items:
                            maxLength: 512
                            pattern: "^(/[^/]+)+$"
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        target:
                          default: {}
                          description: The objects that match each part that is set.
                          properties:
                            group:
                              nullable: true
                              type: string
                            kind:
                              nullable: true
                              type: string
                            name:
                              nullable: true
                              type: string
                            namespace:
                              nullable: true
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    maxItems: 100
                    type: array
                  mode:
                    default: Repair
                    description: Repair, or only Report in the Drifted condition.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              forceNamespace:
                description: Put every object into `targetNamespace`, wherever its manifest has it, as clusterctl does.
                type: boolean
              helmRelease:
                description: How a chart is rendered. A folder with a Chart.yaml is a chart, with this or without.
                nullable: true
                properties:
                  name:
                    description: The release's name. Defaults to the Component's.
                    maxLength: 53
                    nullable: true
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  values:
                    description: They go over those of `valuesFrom`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: Files of values, each over those before it.
                    items:
                      properties:
                        configMapRef:
                          nullable: true
                          properties:
                            key:
                              description: Defaults to values.yaml for values, and to value for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        secretRef:
                          nullable: true
                          properties:
                            key:
                              description: Defaults to values.yaml for values, and to value for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretRef and configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 20
                    type: array
                type: object
              images:
                description: Other registries, names or versions for images. The longest `from` that fits is used.
                items:
                  properties:
                    digest:
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    from:
                      description: |-
                        How an image's name begins, such as registry.k8s.io/, with no tag. A leading */ is any
                        repository: all up to the last slash.
                      maxLength: 512
                      minLength: 1
                      pattern: "^([^\\s@/]+/)*[^\\s@:/]*$|^[^\\s@/]+:[0-9]+$"
                      type: string
                    tag:
                      description: With `digest`, it takes the place of the image's own tag and digest.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    to:
                      description: What takes the place of that.
                      maxLength: 512
                      minLength: 1
                      nullable: true
                      pattern: "^([^\\s@/]+/)*[^\\s@:/]*$|^[^\\s@/]+:[0-9]+$"
                      type: string
                  required:
                  - from
                  type: object
                  x-kubernetes-validations:
                  - message: set to, tag or digest
                    rule: has(self.to) || has(self.tag) || has(self.digest)
                maxItems: 200
                type: array
              kubeConfig:
                description: Delivers to another cluster, with the rights of that kubeconfig.
                nullable: true
                properties:
                  secretRef:
                    description: The Secret that has it.
                    properties:
                      key:
                        description: Defaults to values.yaml for values, and to value for a kubeconfig.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              kustomize:
                description: |-
                  Has `path` built by kustomize, with this merged into its kustomization first, as Flux does. A
                  folder that has none gets one for its .yaml and .yml files.
                nullable: true
                properties:
                  components:
                    items:
                      type: string
                    type: array
                  images:
                    items:
                      properties:
                        digest:
                          nullable: true
                          type: string
                        name:
                          type: string
                        newName:
                          nullable: true
                          type: string
                        newTag:
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  namePrefix:
                    nullable: true
                    type: string
                  nameSuffix:
                    nullable: true
                    type: string
                  namespace:
                    nullable: true
                    type: string
                  patches:
                    items:
                      properties:
                        patch:
                          type: string
                        target:
                          description: Group, version, kind, name and namespace are regular expressions for the whole word.
                          nullable: true
                          properties:
                            annotationSelector:
                              description: The same, for annotations.
                              nullable: true
                              type: string
                            group:
                              nullable: true
                              type: string
                            kind:
                              nullable: true
                              type: string
                            labelSelector:
                              description: As kubectl's -l.
                              nullable: true
                              type: string
                            name:
                              nullable: true
                              type: string
                            namespace:
                              nullable: true
                              type: string
                            version:
                              nullable: true
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                type: object
              patches:
                description: Changes to the source's objects, made in this order.
                items:
                  properties:
                    patch:
                      description: "YAML or JSON: a sequence of RFC 6902 operations, or a mapping to merge."
                      minLength: 1
                      type: string
                    target:
                      description: |-
                        The objects that match each part that is set. Without it, those that a merge patch names by
                        its own apiVersion, kind, name and namespace.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: The same, for annotations.
                          nullable: true
                          type: string
                        group:
                          nullable: true
                          type: string
                        kind:
                          nullable: true
                          type: string
                        labelSelector:
                          description: As kubectl's -l.
                          nullable: true
                          type: string
                        name:
                          nullable: true
                          type: string
                        namespace:
                          nullable: true
                          type: string
                        version:
                          nullable: true
                          type: string
                      type: object
                    type:
                      description: |-
                        How a mapping is merged. Strategic, the default, merges lists by key as kustomize does.
                        Merge replaces them, as RFC 7396 does.
                      enum:
                      - Strategic
                      - Merge
                      type: string
                  required:
                  - patch
                  type: object
                maxItems: 200
                type: array
              path:
                description: The folder or the file to use, inside an archive or a repository. Defaults to its root.
                maxLength: 1024
                nullable: true
                type: string
              prune:
                default:
                  enabled: true
                  maxPercent: 50
                description: What is done about objects that leave the source.
                properties:
                  enabled:
                    default: true
                    description: Whether objects that leave the source are deleted.
                    type: boolean
                  maxPercent:
                    default: 50
                    description: Deleting more than this share of the objects, and more than five, waits for approval.
                    format: uint8
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                type: object
              revision:
                default:
                  policy: Follow
                description: Which revisions are applied.
                properties:
                  pin:
                    description: Exactly this digest, whatever the source has by now. It needs no approval.
                    nullable: true
                    pattern: "^sha256:[0-9a-f]{64}$"
                    type: string
                  policy:
                    default: Follow
                    description: |-
                      Follow applies new bytes at once. With Approve each new digest, the first too, waits for
                      freshet approve.
                    enum:
                    - Follow
                    - Approve
                    type: string
                  rollbackOnFailure:
                    description: Go back to the last healthy revision when a new one is not healthy within `timeout`.
                    type: boolean
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount, in the Component's namespace, to act as. Without one, a Component in a
                  trusted namespace acts as the reconciler, and any other as `default`.
                maxLength: 253
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              source:
                description: "Where the manifests are: exactly one kind of source."
                properties:
                  configMap:
                    description: The keys of a ConfigMap, each a file.
                    nullable: true
                    properties:
                      key:
                        description: Read this key alone. Without it, every key is read, in order of name.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The ConfigMap's name.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  git:
                    description: A Git repository.
                    nullable: true
                    properties:
                      ref:
                        description: A branch, a tag, a whole ref or a whole commit id. Defaults to the default branch.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      semver:
                        description: "In place of `ref`: the newest tag in this range."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      url:
                        description: An https or ssh URL, or user@host:path. It has no password.
                        maxLength: 2048
                        pattern: "^(https://[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$"
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of ref and semver
                      rule: "!(has(self.ref) && has(self.semver))"
                  github:
                    description: Assets of a GitHub release.
                    nullable: true
                    properties:
                      apiUrl:
                        description: "For GitHub Enterprise: its API, whose path is /api/v3 on a server of your own."
                        maxLength: 2048
                        nullable: true
                        pattern: "^https?://[^/?#@]+[^?#]*$"
                        type: string
                      assets:
                        description: |-
                          The names of the assets, which together are one revision. With `clusterAPI` it defaults to
                          the provider's components file.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      repository:
                        description: owner/name
                        maxLength: 255
                        pattern: "^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"
                        type: string
                      semver:
                        description: "In place of `version`: the newest in this range, such as \">=2.8 <3\" or \"*\"."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: The release's tag.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - repository
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of version and semver
                      rule: has(self.version) != has(self.semver)
                  gitlab:
                    description: Files of a generic package of GitLab.
                    nullable: true
                    properties:
                      files:
                        description: |-
                          The names of the files, which together are one revision. With `clusterAPI` it defaults to
                          the provider's components file.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      package:
                        maxLength: 255
                        minLength: 1
                        type: string
                      project:
                        description: group/name, or its number.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      semver:
                        description: "In place of `version`: the newest in this range, such as \">=2.8 <3\" or \"*\"."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      url:
                        description: The instance. Defaults to gitlab.com.
                        maxLength: 2048
                        nullable: true
                        pattern: "^https?://[^/?#@]+[^?#]*$"
                        type: string
                      version:
                        description: The package's version.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - package
                    - project
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of version and semver
                      rule: has(self.version) != has(self.semver)
                  helm:
                    description: A chart in a Helm repository or an OCI registry.
                    nullable: true
                    properties:
                      chart:
                        maxLength: 255
                        pattern: "^[a-zA-Z0-9][-._a-zA-Z0-9]*$"
                        type: string
                      plainHttp:
                        description: Reach an OCI registry with no TLS.
                        type: boolean
                      repository:
                        description: The https or oci URL of the repository, less the chart's name.
                        maxLength: 2048
                        pattern: "^(https?|oci)://[^/?#@]+[^?#]*$"
                        type: string
                      semver:
                        description: "In place of `version`: the newest in this range, such as \">=2.8 <3\" or \"*\"."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: The chart's version.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - chart
                    - repository
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of version and semver
                      rule: has(self.version) != has(self.semver)
                  http:
                    description: One file or archive at a URL.
                    nullable: true
                    properties:
                      url:
                        description: An http or https URL, with no user or password in it.
                        maxLength: 8192
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user or password; use secretRef for those
                          rule: isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')
                    required:
                    - url
                    type: object
                  inline:
                    description: The manifests themselves, as YAML or JSON text.
                    nullable: true
                    type: string
                  interval:
                    default: "1m"
                    description: How often the origin is asked, such as 30s or 1h30m. At least 1s.
                    maxLength: 32
                    pattern: "^([0-9]{1,6}(ms|s|m|h))+$"
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  oci:
                    description: An artifact in an OCI registry.
                    nullable: true
                    properties:
                      plainHttp:
                        description: Reach an OCI registry with no TLS.
                        type: boolean
                      repository:
                        description: host/path, with no tag.
                        maxLength: 1024
                        pattern: "^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"
                        type: string
                      semver:
                        description: "In place of `version`: the newest in this range, such as \">=2.8 <3\" or \"*\"."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: A tag, or the digest of a manifest.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - repository
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of version and semver
                      rule: has(self.version) != has(self.semver)
                  secretRef:
                    description: |-
                      A Secret with credentials for the origin: `token`, or `username` and `password`; `ca.crt`;
                      `tls.crt` and `tls.key`; `identity` and `known_hosts`; `.dockerconfigjson`.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  verify:
                    description: What content must prove before it is used.
                    nullable: true
                    properties:
                      checksums:
                        description: The name of a file of SHA-256 sums beside the others, which must list each of them.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      publicKeySecretRef:
                        description: |-
                          A Secret whose keys that end in .pub are public keys of cosign. One must have signed the
                          checksums, or the OCI artifact.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            type: string
                          namespace:
                            description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                            maxLength: 63
                            nullable: true
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of http, github, gitlab, oci, git, helm, configMap and inline
                  rule: "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), has(self.configMap), has(self.inline)].exists_one(set, set)"
                - message: secretRef needs a remote source
                  rule: "!has(self.secretRef) || !(has(self.configMap) || has(self.inline))"
                - message: verify takes checksums for http, github and gitlab, and publicKeySecretRef alone for an OCI artifact or chart
                  rule: "!has(self.verify) || (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) : has(self.verify.publicKeySecretRef) && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))"
              suspend:
                description: Stops every write to the objects.
                type: boolean
              targetNamespace:
                description: |-
                  The namespace of objects that name none. Defaults to the Component's own. If the source
                  declares one Namespace, that moves here with its objects; otherwise this must exist.
                maxLength: 63
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                type: string
              timeout:
                default: "5m"
                description: How long objects may take to become healthy, or to be deleted with the Component.
                maxLength: 32
                pattern: "^([0-9]{1,6}(ms|s|m|h))+$"
                type: string
              variables:
                description: Turns on `${NAME}` in the manifests and the patches, with these values.
                nullable: true
                properties:
                  allowUnset:
                    description: A variable with no value and no default is blank, as in Flux, and no error.
                    type: boolean
                  from:
                    description: Every key of each is a variable, and goes over those before it.
                    items:
                      properties:
                        configMapRef:
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        optional:
                          description: It need not exist.
                          type: boolean
                        secretRef:
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: Defaults to the Component's. Only a Component in a trusted namespace may name another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretRef and configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 20
                    type: array
                  stripNewlines:
                    description: Line breaks are taken out of every value, as in Flux.
                    type: boolean
                  values:
                    additionalProperties:
                      type: string
                    description: They go over those of `from`.
                    type: object
                type: object
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: github needs assets, and gitlab files, unless clusterAPI is set
              rule: has(self.clusterAPI) || (!has(self.source.github) || has(self.source.github.assets)) && (!has(self.source.gitlab) || has(self.source.gitlab.files))
            - message: forceNamespace needs targetNamespace
              rule: "!has(self.forceNamespace) || !self.forceNamespace || has(self.targetNamespace)"
          status:
            description: What the reconciler last found.
            nullable: true
            properties:
              appliedRevision:
                description: The last revision of which every object was written.
                nullable: true
                properties:
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  etag:
                    description: The ETag that it first came with.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for it, where it has one.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              availableRevision:
                description: The newest revision that the source gave, usable or not.
                nullable: true
                properties:
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  etag:
                    description: The ETag that it first came with.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for it, where it has one.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              conditions:
                description: |-
                  Fetched, Applied, Healthy, Drifted, Pruned and Ready, and while they are false Supported, Patched and
                  UpToDate.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                description: "The objects that could not be written: the first 200, of which the log has all."
                items:
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    message:
                      type: string
                    name:
                      type: string
                    namespace:
                      nullable: true
                      type: string
                    reason:
                      description: A stable category, such as Forbidden or Invalid.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
              heldPrune:
                description: Deletions that wait for the freshet.dev/approve-prune annotation.
                nullable: true
                properties:
                  id:
                    description: Names exactly these objects.
                    type: string
                  objects:
                    format: int64
                    type: integer
                required:
                - id
                - objects
                type: object
              history:
                description: The last ten revisions, newest first.
                items:
                  properties:
                    cause:
                      description: Installed, SourceChanged, SpecChanged or Rollback.
                      type: string
                    configured:
                      description: How many it changed.
                      format: int64
                      type: integer
                    created:
                      description: How many objects it created.
                      format: int64
                      type: integer
                    deleted:
                      description: How many it deleted.
                      format: int64
                      type: integer
                    digest:
                      type: string
                    healthy:
                      default: false
                      description: Whether all of its objects have been healthy.
                      type: boolean
                    outcome:
                      description: Applying, Applied, Failed, RolledBack, or Superseded by a later one before it was whole.
                      type: string
                    revision:
                      default: 0
                      description: Counts from 1, and tells apart revisions with one digest.
                      format: int64
                      type: integer
                    time:
                      description: When its apply began.
                      format: date-time
                      type: string
                    traceId:
                      description: The trace in which its apply began.
                      nullable: true
                      type: string
                    version:
                      nullable: true
                      type: string
                  required:
                  - cause
                  - configured
                  - created
                  - deleted
                  - digest
                  - outcome
                  - time
                  type: object
                type: array
              lastHandledRefresh:
                description: The last value of the freshet.dev/refresh annotation that was answered by a fetch.
                nullable: true
                type: string
              lastHandledRollback:
                description: The last value of the freshet.dev/rollback-to annotation that was acted on.
                nullable: true
                type: string
              objects:
                description: How many objects the wanted revision has.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                nullable: true
                type: integer
              paused:
                description: "The objects that are left alone for now: the first 200."
                items:
                  properties:
                    object:
                      type: string
                    until:
                      description: Time is a wrapper around time.Time which supports correct marshaling to YAML and JSON.  Wrappers are provided for many of the factory methods that the time package offers.
                      format: date-time
                      type: string
                  required:
                  - object
                  - until
                  type: object
                type: array
              pendingRevision:
                description: The available revision while an approval, a pin or a rollback holds it back.
                nullable: true
                properties:
                  configured:
                    description: How many it would change.
                    format: uint
                    minimum: 0.0
                    type: integer
                  created:
                    description: How many objects it would create.
                    format: uint
                    minimum: 0.0
                    type: integer
                  deleted:
                    description: How many would leave the source.
                    format: uint
                    minimum: 0.0
                    type: integer
                  digest:
                    type: string
                  hooks:
                    default: 0
                    description: How many hooks of a chart it would run.
                    format: uint
                    minimum: 0.0
                    type: integer
                  objects:
                    description: The first 20 of all those, each after +, ~, - or, for a hook, !.
                    items:
                      type: string
                    type: array
                  version:
                    nullable: true
                    type: string
                required:
                - configured
                - created
                - deleted
                - digest
                type: object
              progress:
                description: How far a slow apply has come.
                nullable: true
                properties:
                  digest:
                    type: string
                  total:
                    format: uint
                    minimum: 0.0
                    type: integer
                  written:
                    format: uint
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - total
                - written
                type: object
              recordNamespace:
                description: Where the Component's record is.
                nullable: true
                type: string
              rejectedRevision:
                description: The one that was rolled back from. It is not applied again until the source or the spec changes.
                nullable: true
                properties:
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  etag:
                    description: The ETag that it first came with.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for it, where it has one.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              rollbackError:
                description: Why that could not be done.
                nullable: true
                type: string
              summary:
                description: One line on the Component's state.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Component
        type: object
    served: true
    storage: true
    subresources:
      status: {}
