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
                description: |-
                  Takes over objects that Helm, Flux, Argo CD, Crossplane, Cluster API Operator or clusterctl
                  has marked.
                type: boolean
              adoptFrom:
                description: |-
                  The tool to take objects over from. Only its fields are taken. The fields of kubectl and of other
                  tools stay.
                enum:
                - ArgoCD
                - ClusterAPIOperator
                - Crossplane
                - Flux
                - Helm
                type: string
              clusterAPI:
                description: Installs the source as a Cluster API provider. This also turns on variables.
                nullable: true
                properties:
                  additionalDeployments:
                    additionalProperties:
                      description: Overrides for one more Deployment of the provider.
                      properties:
                        deployment:
                          description: Overrides for the Deployment's spec.
                          nullable: true
                          properties:
                            affinity:
                              description: Replaces the pod's affinity.
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            containers:
                              description: Overrides for containers, matched by name.
                              items:
                                description: Overrides for one container.
                                properties:
                                  args:
                                    additionalProperties:
                                      type: string
                                    description: Flags with their dashes, such as --v, and their values.
                                    type: object
                                  command:
                                    description: Replaces the container's command.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  env:
                                    description: Environment variables. Each replaces the manifest's variable of the same name.
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  imageUrl:
                                    description: Replaces the container's image.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The container's name.
                                    type: string
                                  resources:
                                    description: Replaces the container's resources.
                                    nullable: true
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - name
                                type: object
                              type: array
                            imagePullSecrets:
                              description: Replaces the pod's imagePullSecrets.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nullable: true
                              type: array
                            nodeSelector:
                              additionalProperties:
                                type: string
                              description: Replaces the pod's nodeSelector.
                              nullable: true
                              type: object
                            replicas:
                              description: Replaces the number of replicas.
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            serviceAccountName:
                              description: Replaces the pod's serviceAccountName.
                              nullable: true
                              type: string
                            tolerations:
                              description: Replaces the pod's tolerations.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              nullable: true
                              type: array
                          type: object
                        manager:
                          description: Flags for the container `manager`, or else for the first container.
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
                              description: Concurrency for each kind.
                              nullable: true
                              properties:
                                groupKindConcurrency:
                                  additionalProperties:
                                    format: uint16
                                    maximum: 65535.0
                                    minimum: 0.0
                                    type: integer
                                  description: "`--<kind>-concurrency`"
                                  type: object
                              type: object
                            featureGates:
                              additionalProperties:
                                type: boolean
                              description: Feature gates, which are merged into the manifest's --feature-gates.
                              type: object
                            health:
                              description: The health endpoint and the probes.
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
                              description: The leader election flags.
                              nullable: true
                              properties:
                                leaderElect:
                                  description: "--leader-elect. The other fields apply only if this is true."
                                  nullable: true
                                  type: boolean
                                leaseDuration:
                                  description: "--leader-elect-lease-duration"
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                renewDeadline:
                                  description: "--leader-elect-renew-deadline"
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                resourceName:
                                  description: The name part of --leader-election-id. Set it together with `resourceNamespace`.
                                  nullable: true
                                  type: string
                                resourceNamespace:
                                  description: The namespace part of --leader-election-id.
                                  nullable: true
                                  type: string
                                retryPeriod:
                                  description: "--leader-elect-retry-period"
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
                              description: The metrics and diagnostics flags.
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
                              description: "--v. As in Cluster API Operator, the value 1 leaves the manifest's flag unchanged."
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            webhook:
                              description: The webhook server's flags.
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
                    description: Overrides for other Deployments, by name.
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
                        description: |-
                          Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                          another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  deployment:
                    description: |-
                      Overrides for the provider's Deployment. If there are several, for those named
                      ca…-controller-manager.
                    nullable: true
                    properties:
                      affinity:
                        description: Replaces the pod's affinity.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      containers:
                        description: Overrides for containers, matched by name.
                        items:
                          description: Overrides for one container.
                          properties:
                            args:
                              additionalProperties:
                                type: string
                              description: Flags with their dashes, such as --v, and their values.
                              type: object
                            command:
                              description: Replaces the container's command.
                              items:
                                type: string
                              nullable: true
                              type: array
                            env:
                              description: Environment variables. Each replaces the manifest's variable of the same name.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            imageUrl:
                              description: Replaces the container's image.
                              nullable: true
                              type: string
                            name:
                              description: The container's name.
                              type: string
                            resources:
                              description: Replaces the container's resources.
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                        type: array
                      imagePullSecrets:
                        description: Replaces the pod's imagePullSecrets.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Replaces the pod's nodeSelector.
                        nullable: true
                        type: object
                      replicas:
                        description: Replaces the number of replicas.
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      serviceAccountName:
                        description: Replaces the pod's serviceAccountName.
                        nullable: true
                        type: string
                      tolerations:
                        description: Replaces the pod's tolerations.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                    type: object
                  flagOrder:
                    description: |-
                      The order of the flags that overrides add. Cluster API Operator adds flags in random order,
                      and changing the order would restart a provider that is taken over.
                    items:
                      type: string
                    type: array
                  manager:
                    description: Flags for the container `manager` of that Deployment, or else for its first container.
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
                        description: Concurrency for each kind.
                        nullable: true
                        properties:
                          groupKindConcurrency:
                            additionalProperties:
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              type: integer
                            description: "`--<kind>-concurrency`"
                            type: object
                        type: object
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, which are merged into the manifest's --feature-gates.
                        type: object
                      health:
                        description: The health endpoint and the probes.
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
                        description: The leader election flags.
                        nullable: true
                        properties:
                          leaderElect:
                            description: "--leader-elect. The other fields apply only if this is true."
                            nullable: true
                            type: boolean
                          leaseDuration:
                            description: "--leader-elect-lease-duration"
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          renewDeadline:
                            description: "--leader-elect-renew-deadline"
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          resourceName:
                            description: The name part of --leader-election-id. Set it together with `resourceNamespace`.
                            nullable: true
                            type: string
                          resourceNamespace:
                            description: The namespace part of --leader-election-id.
                            nullable: true
                            type: string
                          retryPeriod:
                            description: "--leader-elect-retry-period"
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
                        description: The metrics and diagnostics flags.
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
                        description: "--v. As in Cluster API Operator, the value 1 leaves the manifest's flag unchanged."
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      webhook:
                        description: The webhook server's flags.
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
                    description: The provider's name, such as aws. The core provider is cluster-api.
                    maxLength: 45
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  type:
                    description: The provider's type.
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
                      The provider's version, if the source does not give one. It is checked against metadata.yaml
                      and against the installed version.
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
                  description: An object that must be healthy first. It is a Component, unless `apiVersion` and `kind` are set.
                  properties:
                    apiVersion:
                      description: The object's apiVersion. Set it together with `kind`.
                      nullable: true
                      pattern: "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"
                      type: string
                    kind:
                      description: The object's kind. Set it together with `apiVersion`.
                      nullable: true
                      type: string
                    name:
                      description: The object's name.
                      pattern: "^[^./%][^/%]*$"
                      type: string
                    namespace:
                      description: |-
                        Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                        another.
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
                description: What to do when an object in the cluster differs from its manifest.
                properties:
                  addedFields:
                    default: Remove
                    description: |-
                      Whether to Remove or Keep fields that someone added with kubectl edit, patch, apply, replace
                      or set.
                    enum:
                    - Remove
                    - Keep
                    type: string
                  ignore:
                    description: Fields that Freshet sets when it creates an object, and then leaves to others.
                    items:
                      description: Fields whose drift is ignored.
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
                          description: Selects the objects that match every field that is set.
                          properties:
                            group:
                              description: The API group.
                              nullable: true
                              type: string
                            kind:
                              description: The kind.
                              nullable: true
                              type: string
                            name:
                              description: The object's name.
                              nullable: true
                              type: string
                            namespace:
                              description: The object's namespace.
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
                    description: Repair reverts drift. Report only shows it in the Drifted condition.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              forceNamespace:
                description: |-
                  Puts every namespaced object into `targetNamespace`, whatever its manifest says, as
                  clusterctl does.
                type: boolean
              helmRelease:
                description: |-
                  How a chart is rendered. A folder with a Chart.yaml is rendered as a chart even without this
                  field.
                nullable: true
                properties:
                  name:
                    description: The release name. Defaults to the Component's name.
                    maxLength: 53
                    nullable: true
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  values:
                    description: Values for the chart. They override those of `valuesFrom`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFrom:
                    description: Values files from Secrets and ConfigMaps. A later file overrides an earlier one.
                    items:
                      description: One values file. Set exactly one of `secretRef` and `configMapRef`.
                      properties:
                        configMapRef:
                          description: The ConfigMap key that holds the file.
                          nullable: true
                          properties:
                            key:
                              description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                                another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        secretRef:
                          description: The Secret key that holds the file.
                          nullable: true
                          properties:
                            key:
                              description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                                another.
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
                description: |-
                  Rewrites the registry, name or version of images. The matching rule with the longest `from`
                  is used.
                items:
                  description: Gives the images that match `from` another name, tag or digest.
                  properties:
                    digest:
                      description: The new digest.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    from:
                      description: |-
                        The prefix of the image names to match, such as registry.k8s.io/, with no tag. A leading */
                        matches everything up to the last slash.
                      maxLength: 512
                      minLength: 1
                      pattern: "^([^\\s@/]+/)*[^\\s@:/]*$|^[^\\s@/]+:[0-9]+$"
                      type: string
                    tag:
                      description: The new tag. Setting `tag` or `digest` drops the image's own tag and digest.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    to:
                      description: The replacement for that prefix.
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
                    description: The Secret that holds the kubeconfig.
                    properties:
                      key:
                        description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                          another.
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
                  Builds `path` with kustomize, after merging these fields into its kustomization, as Flux
                  does. If the folder has no kustomization, one is generated for its .yaml and .yml files.
                nullable: true
                properties:
                  components:
                    description: Paths that are appended to the kustomization's `components`.
                    items:
                      type: string
                    type: array
                  images:
                    description: Entries for the kustomization's `images`. Each replaces an entry of the same name.
                    items:
                      description: An entry of a kustomization's `images`.
                      properties:
                        digest:
                          description: The new digest.
                          nullable: true
                          type: string
                        name:
                          description: The image name to match.
                          type: string
                        newName:
                          description: The new name.
                          nullable: true
                          type: string
                        newTag:
                          description: The new tag.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  namePrefix:
                    description: The kustomization's `namePrefix`.
                    nullable: true
                    type: string
                  nameSuffix:
                    description: The kustomization's `nameSuffix`.
                    nullable: true
                    type: string
                  namespace:
                    description: The kustomization's `namespace`.
                    nullable: true
                    type: string
                  patches:
                    description: Patches that are appended to the kustomization's `patches`.
                    items:
                      description: An entry of a kustomization's `patches`.
                      properties:
                        patch:
                          description: A strategic merge patch or a JSON patch, as YAML or JSON.
                          type: string
                        target:
                          description: |-
                            Selects the objects to patch. Group, version, kind, name and namespace are regular
                            expressions that must match the whole value.
                          nullable: true
                          properties:
                            annotationSelector:
                              description: A selector for annotations, in the syntax of `labelSelector`.
                              nullable: true
                              type: string
                            group:
                              description: A regular expression for the API group.
                              nullable: true
                              type: string
                            kind:
                              description: A regular expression for the kind.
                              nullable: true
                              type: string
                            labelSelector:
                              description: A label selector, as for `kubectl -l`.
                              nullable: true
                              type: string
                            name:
                              description: A regular expression for the name.
                              nullable: true
                              type: string
                            namespace:
                              description: A regular expression for the namespace.
                              nullable: true
                              type: string
                            version:
                              description: A regular expression for the version, without the group.
                              nullable: true
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                type: object
              patches:
                description: Patches for the source's objects, applied in this order.
                items:
                  description: A JSON patch or a merge patch for the source's objects.
                  properties:
                    patch:
                      description: "YAML or JSON: a sequence of RFC 6902 operations, or a mapping to merge."
                      minLength: 1
                      type: string
                    target:
                      description: |-
                        Selects the objects that match every field that is set. Without a target, a merge patch
                        selects objects by its own apiVersion, kind, name and namespace.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: A selector for annotations, in the syntax of `labelSelector`.
                          nullable: true
                          type: string
                        group:
                          description: A regular expression for the API group.
                          nullable: true
                          type: string
                        kind:
                          description: A regular expression for the kind.
                          nullable: true
                          type: string
                        labelSelector:
                          description: A label selector, as for `kubectl -l`.
                          nullable: true
                          type: string
                        name:
                          description: A regular expression for the name.
                          nullable: true
                          type: string
                        namespace:
                          description: A regular expression for the namespace.
                          nullable: true
                          type: string
                        version:
                          description: A regular expression for the version, without the group.
                          nullable: true
                          type: string
                      type: object
                    type:
                      description: |-
                        How a merge patch treats lists. Strategic, the default, merges them by key as kustomize does.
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
                description: The folder or file to use inside an archive or a repository. Defaults to the root.
                maxLength: 1024
                nullable: true
                type: string
              prune:
                default:
                  enabled: true
                  maxPercent: 50
                description: What to do about objects that leave the source.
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
                    description: Applies exactly this digest, whatever the source has now. A pinned digest needs no approval.
                    nullable: true
                    pattern: "^sha256:[0-9a-f]{64}$"
                    type: string
                  policy:
                    default: Follow
                    description: |-
                      Follow applies new content at once. With Approve, each new digest waits for `freshet
                      approve`, including the first.
                    enum:
                    - Follow
                    - Approve
                    type: string
                  rollbackOnFailure:
                    description: Rolls back to the last healthy revision when a new revision is not healthy within `timeout`.
                    type: boolean
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount to act as, in the Component's namespace. If unset, a Component in a
                  trusted namespace acts as the reconciler, and any other Component acts as `default`.
                maxLength: 253
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              source:
                description: Where the manifests come from. Set exactly one kind of source.
                properties:
                  configMap:
                    description: The keys of a ConfigMap, each a file.
                    nullable: true
                    properties:
                      key:
                        description: Reads only this key. If unset, every key is read, in order of name.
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
                        description: |-
                          Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                          another.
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
                        description: A branch, a tag, a full ref name or a full commit id. Defaults to the default branch.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      semver:
                        description: "Instead of `ref`: the newest tag in this range."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      url:
                        description: An https or ssh URL, or user@host:path. It must not contain a password.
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
                        description: "For GitHub Enterprise: the URL of its API. On a self-hosted server, the path is /api/v3."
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
                        description: The repository, as owner/name.
                        maxLength: 255
                        pattern: "^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"
                        type: string
                      semver:
                        description: "Instead of `version`: the newest version in this range, such as \">=2.8 <3\" or \"*\"."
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
                        description: The package's name.
                        maxLength: 255
                        minLength: 1
                        type: string
                      project:
                        description: The project, as group/name or as its numeric id.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      semver:
                        description: "Instead of `version`: the newest version in this range, such as \">=2.8 <3\" or \"*\"."
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      url:
                        description: The URL of the GitLab instance. Defaults to gitlab.com.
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
                        description: The chart's name.
                        maxLength: 255
                        pattern: "^[a-zA-Z0-9][-._a-zA-Z0-9]*$"
                        type: string
                      plainHttp:
                        description: Connects to the OCI registry without TLS.
                        type: boolean
                      repository:
                        description: The https or oci URL of the repository, without the chart's name.
                        maxLength: 2048
                        pattern: "^(https?|oci)://[^/?#@]+[^?#]*$"
                        type: string
                      semver:
                        description: "Instead of `version`: the newest version in this range, such as \">=2.8 <3\" or \"*\"."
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
                    description: How often the origin is polled, such as 30s or 1h30m. At least 1s.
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
                        description: Connects to the OCI registry without TLS.
                        type: boolean
                      repository:
                        description: The repository, as host/path, with no tag.
                        maxLength: 1024
                        pattern: "^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"
                        type: string
                      semver:
                        description: "Instead of `version`: the newest version in this range, such as \">=2.8 <3\" or \"*\"."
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
                        description: |-
                          Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                          another.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  verify:
                    description: Checksums or a signature that the content must match before it is used.
                    nullable: true
                    properties:
                      checksums:
                        description: |-
                          The name of a file of SHA-256 sums, next to the source's files. It must list each of those
                          files.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      publicKeySecretRef:
                        description: |-
                          A Secret with cosign public keys, under keys that end in .pub. One of them must have signed
                          the checksums file or the OCI artifact.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            type: string
                          namespace:
                            description: |-
                              Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                              another.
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
                  The namespace for objects that name none. Defaults to the Component's namespace. If the
                  source declares exactly one Namespace, that Namespace is renamed to this, and its objects
                  move with it. Otherwise this namespace must exist.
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
                    description: |-
                      Treats a variable with no value and no default as empty, as Flux does. Otherwise it is an
                      error.
                    type: boolean
                  from:
                    description: |-
                      Secrets and ConfigMaps in which every key is a variable. A later entry overrides an earlier
                      one.
                    items:
                      description: An object whose keys are variables. Set exactly one of `secretRef` and `configMapRef`.
                      properties:
                        configMapRef:
                          description: A ConfigMap with variables.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                                another.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        optional:
                          description: Allows the object to be missing.
                          type: boolean
                        secretRef:
                          description: A Secret with variables.
                          nullable: true
                          properties:
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                Defaults to the Component's namespace. Only a Component in a trusted namespace may name
                                another.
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
                    description: Removes line breaks from every value, as Flux does.
                    type: boolean
                  values:
                    additionalProperties:
                      type: string
                    description: Variables by name. They override those of `from`.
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
                description: The last revision whose objects were all written.
                nullable: true
                properties:
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  etag:
                    description: The ETag with which this content was first fetched.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for the revision, if it has one.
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
                    description: The ETag with which this content was first fetched.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for the revision, if it has one.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              conditions:
                description: |-
                  Fetched, Applied, Healthy, Drifted, Pruned and Ready. Supported, Patched and UpToDate are
                  present only while they are false.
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
                description: The first 200 objects that could not be written. The reconciler's log has all of them.
                items:
                  description: An object that could not be written.
                  properties:
                    apiVersion:
                      description: The object's apiVersion.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    message:
                      description: The details of the failure.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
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
                    description: |-
                      Identifies exactly these deletions. To approve them, set the freshet.dev/approve-prune
                      annotation to this value.
                    type: string
                  objects:
                    description: The number of objects that would be deleted.
                    format: int64
                    type: integer
                required:
                - id
                - objects
                type: object
              history:
                description: The last ten revisions, newest first.
                items:
                  description: One revision that Freshet began to apply.
                  properties:
                    cause:
                      description: "Why the revision was applied: Installed, SourceChanged, SpecChanged or Rollback."
                      type: string
                    configured:
                      description: The number of objects that the revision changed.
                      format: int64
                      type: integer
                    created:
                      description: The number of objects that the revision created.
                      format: int64
                      type: integer
                    deleted:
                      description: The number of objects that the revision deleted.
                      format: int64
                      type: integer
                    digest:
                      description: The SHA-256 of the source's content.
                      type: string
                    healthy:
                      default: false
                      description: Whether all of the revision's objects were healthy at some time.
                      type: boolean
                    outcome:
                      description: |-
                        Applying, Applied, Failed, RolledBack or Superseded. Superseded means that a later revision
                        began before this one was fully written.
                      type: string
                    revision:
                      default: 0
                      description: The entry's number, counted from 1. It tells apart revisions that have the same digest.
                      format: int64
                      type: integer
                    time:
                      description: When the apply began.
                      format: date-time
                      type: string
                    traceId:
                      description: The id of the trace in which the apply began.
                      nullable: true
                      type: string
                    version:
                      description: The origin's name for the revision, if it has one.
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
                description: The last value of the freshet.dev/refresh annotation for which the source was fetched.
                nullable: true
                type: string
              lastHandledRollback:
                description: The last value of the freshet.dev/rollback-to annotation that was acted on.
                nullable: true
                type: string
              objects:
                description: The number of objects in the desired revision.
                format: int64
                nullable: true
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              paused:
                description: The first 200 objects that are paused by the freshet.dev/pause-until annotation.
                items:
                  description: An object that Freshet does not write to for now.
                  properties:
                    object:
                      description: The object's kind, namespace and name.
                      type: string
                    until:
                      description: When the pause ends.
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
                    description: The number of objects that it would change.
                    format: uint
                    minimum: 0.0
                    type: integer
                  created:
                    description: The number of objects that it would create.
                    format: uint
                    minimum: 0.0
                    type: integer
                  deleted:
                    description: The number of objects that would leave the source.
                    format: uint
                    minimum: 0.0
                    type: integer
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  hooks:
                    default: 0
                    description: The number of chart hooks that it would run.
                    format: uint
                    minimum: 0.0
                    type: integer
                  objects:
                    description: "The first 20 of those objects. Each has a prefix: + created, ~ changed, - removed, ! hook."
                    items:
                      type: string
                    type: array
                  version:
                    description: The origin's name for the revision, if it has one.
                    nullable: true
                    type: string
                required:
                - configured
                - created
                - deleted
                - digest
                type: object
              progress:
                description: The progress of an apply that is taking long.
                nullable: true
                properties:
                  digest:
                    description: The digest of the revision that is being applied.
                    type: string
                  total:
                    description: The number of objects in the revision.
                    format: uint
                    minimum: 0.0
                    type: integer
                  written:
                    description: The number of objects that are up to date.
                    format: uint
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - total
                - written
                type: object
              recordNamespace:
                description: The namespace of the Secrets that hold the Component's record.
                nullable: true
                type: string
              rejectedRevision:
                description: |-
                  The revision that was rolled back. It is not applied again until the source or the spec
                  changes.
                nullable: true
                properties:
                  digest:
                    description: The SHA-256 of the source's content.
                    type: string
                  etag:
                    description: The ETag with which this content was first fetched.
                    nullable: true
                    type: string
                  version:
                    description: The origin's name for the revision, if it has one.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              rollbackError:
                description: Why that rollback could not be done.
                nullable: true
                type: string
              summary:
                description: The Component's state, in one line.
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
