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
        description: A Component names a source of manifests. Freshet applies the manifests, follows changes to the source, and repairs drift.
        properties:
          spec:
            description: Where the manifests come from, and how Freshet applies them.
            properties:
              adopt:
                description: |-
                  If true, Freshet takes over existing objects that Helm, Flux, Argo CD, Crossplane, Cluster
                  API Operator or clusterctl manages. Fields that these tools or kubectl set, and that the
                  manifest does not have, are then removed. Defaults to false.
                type: boolean
              adoptFrom:
                description: |-
                  Limits a takeover to the fields that this tool set. Fields that kubectl or another tool set are
                  kept. By default, Freshet takes over the fields of kubectl and of all these tools.
                enum:
                - ArgoCD
                - ClusterAPIOperator
                - Crossplane
                - Flux
                - Helm
                type: string
              argoHooks:
                description: |-
                  If true, Freshet finds hooks as Argo CD does. Helm's hooks for an install or an upgrade then also
                  run outside a chart, and a chart is read as with `helmRelease.argoAnnotations`. Defaults to false.
                type: boolean
              clusterAPI:
                description: |-
                  Installs the source as a Cluster API provider, as Cluster API Operator would. Setting this
                  field also turns on `${NAME}` placeholders.
                nullable: true
                properties:
                  additionalDeployments:
                    additionalProperties:
                      description: Overrides for one more Deployment of the provider.
                      properties:
                        deployment:
                          description: Overrides for this Deployment's spec.
                          nullable: true
                          properties:
                            affinity:
                              description: Replaces the pod's affinity.
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            containers:
                              description: Overrides for the pod's containers, which are matched by name.
                              items:
                                description: Overrides for one container.
                                properties:
                                  args:
                                    additionalProperties:
                                      type: string
                                    description: Flags to set on the container. Each key is a flag with its dashes, such as --v.
                                    type: object
                                  command:
                                    description: Replaces the container's command.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  env:
                                    description: |-
                                      Environment variables, as in a pod spec. Each variable replaces the manifest's variable of
                                      the same name.
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                  imageUrl:
                                    description: Replaces the container's image.
                                    nullable: true
                                    type: string
                                  name:
                                    description: The name of the container to change.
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
                              description: Replaces the Deployment's number of replicas.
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
                          description: Flags for this Deployment's container named `manager`, or else for its first container.
                          nullable: true
                          properties:
                            additionalArgs:
                              additionalProperties:
                                type: string
                              description: Any other flags for the manager. Each key is a flag with its dashes.
                              type: object
                            cacheNamespace:
                              description: Sets the manager's flag `--namespace`.
                              nullable: true
                              type: string
                            controller:
                              description: How many objects of each kind the manager reconciles at once.
                              nullable: true
                              properties:
                                groupKindConcurrency:
                                  additionalProperties:
                                    format: uint16
                                    maximum: 65535.0
                                    minimum: 0.0
                                    type: integer
                                  description: Sets the manager's flag `--<kind>-concurrency` for each kind in this map.
                                  type: object
                              type: object
                            featureGates:
                              additionalProperties:
                                type: boolean
                              description: |-
                                Feature gates to turn on or off, by name. Freshet merges them into the manifest's
                                `--feature-gates` flag.
                              type: object
                            health:
                              description: The manager's health endpoint and probes.
                              nullable: true
                              properties:
                                healthProbeBindAddress:
                                  description: Sets the manager's flag `--health-addr`.
                                  nullable: true
                                  type: string
                                livenessEndpointName:
                                  description: The HTTP path of the manager's liveness probe.
                                  nullable: true
                                  type: string
                                readinessEndpointName:
                                  description: The HTTP path of the manager's readiness probe.
                                  nullable: true
                                  type: string
                              type: object
                            leaderElection:
                              description: The manager's leader election flags.
                              nullable: true
                              properties:
                                leaderElect:
                                  description: |-
                                    Sets the manager's flag `--leader-elect`. The other leader election fields apply only if
                                    this field is true.
                                  nullable: true
                                  type: boolean
                                leaseDuration:
                                  description: Sets the manager's flag `--leader-elect-lease-duration`.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                renewDeadline:
                                  description: Sets the manager's flag `--leader-elect-renew-deadline`.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                                resourceName:
                                  description: The name part of the manager's flag `--leader-election-id`. Also set `resourceNamespace`.
                                  nullable: true
                                  type: string
                                resourceNamespace:
                                  description: The namespace part of the manager's flag `--leader-election-id`. Also set `resourceName`.
                                  nullable: true
                                  type: string
                                retryPeriod:
                                  description: Sets the manager's flag `--leader-elect-retry-period`.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                                  type: string
                              type: object
                            maxConcurrentReconciles:
                              description: Sets the manager's flag `--max-concurrent-reconciles`.
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            metrics:
                              description: The manager's metrics and diagnostics flags.
                              nullable: true
                              properties:
                                bindAddress:
                                  description: Sets the manager's flag `--metrics-bind-addr`.
                                  nullable: true
                                  type: string
                                diagnosticsAddress:
                                  description: Sets the manager's flag `--diagnostics-address`.
                                  nullable: true
                                  type: string
                                insecureDiagnostics:
                                  description: If true, sets the manager's flag `--insecure-diagnostics`.
                                  nullable: true
                                  type: boolean
                              type: object
                            profilerAddress:
                              description: Sets the manager's flag `--profiler-address`.
                              nullable: true
                              type: string
                            syncPeriod:
                              description: Sets the manager's flag `--sync-period`.
                              maxLength: 32
                              nullable: true
                              pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                              type: string
                            verbosity:
                              description: |-
                                Sets the manager's flag `--v`. As in Cluster API Operator, the value 1 leaves the flag as
                                the manifest has it.
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              nullable: true
                              type: integer
                            webhook:
                              description: The flags of the manager's webhook server.
                              nullable: true
                              properties:
                                certDir:
                                  description: Sets the manager's flag `--webhook-cert-dir`.
                                  nullable: true
                                  type: string
                                host:
                                  description: Sets the manager's flag `--webhook-host`.
                                  nullable: true
                                  type: string
                                port:
                                  description: Sets the manager's flag `--webhook-port`.
                                  format: uint16
                                  maximum: 65535.0
                                  minimum: 0.0
                                  nullable: true
                                  type: integer
                              type: object
                          type: object
                      type: object
                    description: Overrides for the provider's other Deployments. Each key is the name of a Deployment.
                    type: object
                  additionalManifests:
                    description: |-
                      A ConfigMap with more manifests under the key `manifests`. Freshet adds these manifests to
                      the provider's components.
                    nullable: true
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                          Component in a trusted namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  deployment:
                    description: |-
                      Overrides for the provider's Deployment. If the provider has several Deployments, the
                      overrides apply to the Deployments named ca…-controller-manager.
                    nullable: true
                    properties:
                      affinity:
                        description: Replaces the pod's affinity.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      containers:
                        description: Overrides for the pod's containers, which are matched by name.
                        items:
                          description: Overrides for one container.
                          properties:
                            args:
                              additionalProperties:
                                type: string
                              description: Flags to set on the container. Each key is a flag with its dashes, such as --v.
                              type: object
                            command:
                              description: Replaces the container's command.
                              items:
                                type: string
                              nullable: true
                              type: array
                            env:
                              description: |-
                                Environment variables, as in a pod spec. Each variable replaces the manifest's variable of
                                the same name.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            imageUrl:
                              description: Replaces the container's image.
                              nullable: true
                              type: string
                            name:
                              description: The name of the container to change.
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
                        description: Replaces the Deployment's number of replicas.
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
                      The order in which overrides add flags. Defaults to the order of their names. Use this when
                      you take over a provider from Cluster API Operator, which adds flags in random order: a
                      different order would restart the provider. An entry is a flag, such as --v. To give one
                      container an order of its own, write DEPLOYMENT/CONTAINER/--v.
                    items:
                      type: string
                    type: array
                  manager:
                    description: |-
                      Flags for the provider's controller manager: the container named `manager`, or else the
                      first container, of each Deployment that `deployment` applies to.
                    nullable: true
                    properties:
                      additionalArgs:
                        additionalProperties:
                          type: string
                        description: Any other flags for the manager. Each key is a flag with its dashes.
                        type: object
                      cacheNamespace:
                        description: Sets the manager's flag `--namespace`.
                        nullable: true
                        type: string
                      controller:
                        description: How many objects of each kind the manager reconciles at once.
                        nullable: true
                        properties:
                          groupKindConcurrency:
                            additionalProperties:
                              format: uint16
                              maximum: 65535.0
                              minimum: 0.0
                              type: integer
                            description: Sets the manager's flag `--<kind>-concurrency` for each kind in this map.
                            type: object
                        type: object
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: |-
                          Feature gates to turn on or off, by name. Freshet merges them into the manifest's
                          `--feature-gates` flag.
                        type: object
                      health:
                        description: The manager's health endpoint and probes.
                        nullable: true
                        properties:
                          healthProbeBindAddress:
                            description: Sets the manager's flag `--health-addr`.
                            nullable: true
                            type: string
                          livenessEndpointName:
                            description: The HTTP path of the manager's liveness probe.
                            nullable: true
                            type: string
                          readinessEndpointName:
                            description: The HTTP path of the manager's readiness probe.
                            nullable: true
                            type: string
                        type: object
                      leaderElection:
                        description: The manager's leader election flags.
                        nullable: true
                        properties:
                          leaderElect:
                            description: |-
                              Sets the manager's flag `--leader-elect`. The other leader election fields apply only if
                              this field is true.
                            nullable: true
                            type: boolean
                          leaseDuration:
                            description: Sets the manager's flag `--leader-elect-lease-duration`.
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          renewDeadline:
                            description: Sets the manager's flag `--leader-elect-renew-deadline`.
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                          resourceName:
                            description: The name part of the manager's flag `--leader-election-id`. Also set `resourceNamespace`.
                            nullable: true
                            type: string
                          resourceNamespace:
                            description: The namespace part of the manager's flag `--leader-election-id`. Also set `resourceName`.
                            nullable: true
                            type: string
                          retryPeriod:
                            description: Sets the manager's flag `--leader-elect-retry-period`.
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                            type: string
                        type: object
                      maxConcurrentReconciles:
                        description: Sets the manager's flag `--max-concurrent-reconciles`.
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      metrics:
                        description: The manager's metrics and diagnostics flags.
                        nullable: true
                        properties:
                          bindAddress:
                            description: Sets the manager's flag `--metrics-bind-addr`.
                            nullable: true
                            type: string
                          diagnosticsAddress:
                            description: Sets the manager's flag `--diagnostics-address`.
                            nullable: true
                            type: string
                          insecureDiagnostics:
                            description: If true, sets the manager's flag `--insecure-diagnostics`.
                            nullable: true
                            type: boolean
                        type: object
                      profilerAddress:
                        description: Sets the manager's flag `--profiler-address`.
                        nullable: true
                        type: string
                      syncPeriod:
                        description: Sets the manager's flag `--sync-period`.
                        maxLength: 32
                        nullable: true
                        pattern: "^([0-9]{1,6}(\\.[0-9]{1,9})?(ms|s|m|h))+$"
                        type: string
                      verbosity:
                        description: |-
                          Sets the manager's flag `--v`. As in Cluster API Operator, the value 1 leaves the flag as
                          the manifest has it.
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      webhook:
                        description: The flags of the manager's webhook server.
                        nullable: true
                        properties:
                          certDir:
                            description: Sets the manager's flag `--webhook-cert-dir`.
                            nullable: true
                            type: string
                          host:
                            description: Sets the manager's flag `--webhook-host`.
                            nullable: true
                            type: string
                          port:
                            description: Sets the manager's flag `--webhook-port`.
                            format: uint16
                            maximum: 65535.0
                            minimum: 0.0
                            nullable: true
                            type: integer
                        type: object
                    type: object
                  name:
                    description: The provider's name, such as aws. The name of the core provider is cluster-api.
                    maxLength: 45
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  type:
                    description: The type of the Cluster API provider.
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
                      The provider's version, such as v2.8.0. Defaults to the version that the source gives.
                      Freshet checks the version against metadata.yaml and against the installed version.
                    maxLength: 255
                    nullable: true
                    pattern: "^v?[0-9]+\\.[0-9]+\\.[0-9]+([-+].+)?$"
                    type: string
                required:
                - name
                - type
                type: object
              createNamespace:
                description: |-
                  If true, Freshet creates `targetNamespace` when that namespace does not exist. Freshet never
                  changes or deletes a namespace for this field. Defaults to false.
                type: boolean
              decryption:
                description: |-
                  Decrypts the files of the source that are encrypted. Without this field, Freshet refuses an
                  encrypted Secret, generator input or values file.
                nullable: true
                properties:
                  sops:
                    description: Decrypts manifests, generator inputs and values files that SOPS has encrypted.
                    properties:
                      secretRef:
                        description: A Secret with age private keys. Freshet uses every entry whose name ends in .agekey.
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            type: string
                          namespace:
                            description: |-
                              The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                              Component in a trusted namespace may name another namespace.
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
                required:
                - sops
                type: object
              deletionPolicy:
                default: Orphan
                description: |-
                  What happens to the objects when the Component is deleted. Orphan leaves the objects in the
                  cluster. Delete deletes them, except for protected kinds and objects that are annotated to
                  be kept.
                enum:
                - Orphan
                - Delete
                type: string
              dependsOn:
                description: |-
                  Components or other objects that must be ready before Freshet applies a new revision. While
                  a new revision waits, Freshet still repairs drift. Of Components that are deleted
                  together, a Component goes before those that it depends on.
                items:
                  description: |-
                    An object that must be ready first. The object is a Component, unless `apiVersion` and `kind`
                    are set.
                  properties:
                    apiVersion:
                      description: |-
                        The apiVersion of the dependency, such as apps/v1. Leave out `apiVersion` and `kind` to
                        depend on a Component.
                      nullable: true
                      pattern: "^([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+$"
                      type: string
                    kind:
                      description: |-
                        The kind of the dependency, such as Deployment. Defaults to Component. A Component must be
                        Ready for its current generation. Any other object must be healthy.
                      nullable: true
                      type: string
                    name:
                      description: The name of the dependency.
                      pattern: "^[^./%][^/%]*$"
                      type: string
                    namespace:
                      description: |-
                        The namespace of the dependency. Defaults to the Component's namespace. Only a Component in
                        a trusted namespace may name another namespace.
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
                description: |-
                  What Freshet does when an object in the cluster differs from its manifest. By default,
                  Freshet repairs the object.
                properties:
                  addedFields:
                    default: Remove
                    description: |-
                      What happens to a field that is not in the manifest, and that someone added with kubectl
                      edit, patch, apply, replace or set. Remove treats the field as drift. Keep leaves the field.
                    enum:
                    - Remove
                    - Keep
                    type: string
                  ignore:
                    description: |-
                      Fields that Freshet sets only when it creates an object. Afterwards the fields keep their
                      live values, also through new revisions. Use this for fields that an autoscaler sets.
                    items:
                      description: Fields whose drift is ignored.
                      properties:
                        paths:
                          description: The fields to ignore, as JSON pointers such as /spec/replicas.
                          items:
                            maxLength: 512
                            pattern: "^(/[^/]+)+$"
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        target:
                          default: {}
                          description: |-
                            The objects that the rule applies to. An object must match every field that is set. By
                            default, the rule applies to all objects.
                          properties:
                            group:
                              description: The exact API group of the objects, such as apps.
                              nullable: true
                              type: string
                            kind:
                              description: The exact kind of the objects, such as Deployment.
                              nullable: true
                              type: string
                            name:
                              description: The exact name of the objects.
                              nullable: true
                              type: string
                            namespace:
                              description: The exact namespace of the objects.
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
                    description: |-
                      Repair reverts each change to an object. Report only shows the change in the Drifted
                      condition. New revisions are applied in both modes.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              exclude:
                description: |-
                  Files and folders under `path` that Freshet does not read, as patterns of a .gitignore file,
                  such as `tests/` or `*.tmpl.yaml`. A file that a kustomization names is still read.
                items:
                  maxLength: 512
                  type: string
                maxItems: 200
                type: array
              excludeFile:
                description: |-
                  The name of a file in the source with more patterns, such as .sourceignore. As with
                  .gitignore, a file of this name counts for its own folder and the folders below.
                maxLength: 1024
                minLength: 1
                nullable: true
                type: string
              forceNamespace:
                description: |-
                  If true, every namespaced object is put into `targetNamespace`, even if its manifest names
                  another namespace. clusterctl does the same. Defaults to false.
                type: boolean
              health:
                description: |-
                  Rules for the health of custom resources, and objects whose health does not count. A change
                  starts no revision.
                nullable: true
                properties:
                  ignore:
                    description: |-
                      Objects that count as healthy once they are applied, whatever they report. An object must
                      match every field that an entry sets.
                    items:
                      description: Selects the objects that match every field that is set, exactly.
                      properties:
                        group:
                          description: The exact API group of the objects, such as apps.
                          nullable: true
                          type: string
                        kind:
                          description: The exact kind of the objects, such as Deployment.
                          nullable: true
                          type: string
                        name:
                          description: The exact name of the objects.
                          nullable: true
                          type: string
                        namespace:
                          description: The exact namespace of the objects.
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  rules:
                    description: |-
                      Rules in CEL, as in Flux's healthCheckExprs. A rule replaces Freshet's own rule for its kind,
                      for the Component's objects and for the objects of `dependsOn`.
                    items:
                      description: |-
                        The health of one kind. Each top-level field of an object, such as `status`, is a variable. The
                        first true expression of `inProgress`, `failed` and `current` decides. If none is true, the
                        object is in progress.
                      properties:
                        apiVersion:
                          description: |-
                            The API version of the objects, such as cert-manager.io/v1. The rule applies to every
                            version of that group.
                          maxLength: 320
                          pattern: "^([^/]+/[^/]+|v[0-9][a-z0-9]*)$"
                          type: string
                        current:
                          description: An expression that is true when the object is healthy, such as `status.phase == 'Up'`.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        failed:
                          description: An expression that is true when the object has failed.
                          maxLength: 4096
                          nullable: true
                          type: string
                        inProgress:
                          description: An expression that is true while the object is in progress.
                          maxLength: 4096
                          nullable: true
                          type: string
                        kind:
                          description: |-
                            The kind of the objects. By default, the rule applies to each kind of the group that has no
                            rule of its own.
                          maxLength: 63
                          nullable: true
                          type: string
                      required:
                      - apiVersion
                      - current
                      type: object
                      x-kubernetes-validations:
                      - message: a Secret or a ConfigMap cannot have a health rule, because Freshet watches only the metadata of these kinds
                        rule: self.apiVersion != 'v1' || !has(self.kind) || !(self.kind in ['Secret', 'ConfigMap'])
                    maxItems: 100
                    type: array
                type: object
              helmRelease:
                description: |-
                  The release name and the values for a Helm chart. A folder with a Chart.yaml is rendered as
                  a chart even without this field.
                nullable: true
                properties:
                  argoAnnotations:
                    description: |-
                      Whether Argo CD's annotations for hooks, waves and sync options count in this chart, as they
                      do in other sources. By default they do not, as with Helm.
                    type: boolean
                  crds:
                    description: What happens to the CRDs in a chart's `crds/` folder.
                    enum:
                    - Create
                    - Adopt
                    - Skip
                    type: string
                  exactIntegers:
                    description: |-
                      If true, the chart gets whole numbers of a million or more as `helm --set` passes them. By
                      default they are floats, as in a values file, and a template prints `1e+06`.
                    type: boolean
                  name:
                    description: |-
                      The Helm release name, which templates see as .Release.Name. Defaults to the Component's
                      name.
                    maxLength: 53
                    nullable: true
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                    type: string
                  storageNamespace:
                    description: |-
                      With `adopt`, the namespace that has Helm's Secrets for the release, if that is not
                      `targetNamespace`. Defaults to the Component's namespace.
                    maxLength: 63
                    nullable: true
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                    type: string
                  test:
                    description: |-
                      Whether the chart's tests run after each install and upgrade. They must pass for the
                      Component to be Healthy.
                    type: boolean
                  values:
                    description: Values for the chart. These values override those from `valuesFiles` and `valuesFrom`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: |-
                      Values files, as paths from the chart's folder, such as values-prod.yaml. A path that begins
                      with a slash starts at the root of the source. A later file overrides an earlier file.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  valuesFrom:
                    description: |-
                      Values from Secrets, ConfigMaps and other sources. They override `valuesFiles`, and a later
                      entry overrides an earlier entry. A change to the values is a new revision.
                    items:
                      description: One values file, or one value. Set exactly one of `secretRef`, `configMapRef` and `source`.
                      properties:
                        configMapRef:
                          description: The ConfigMap, and its key, that holds the values file.
                          nullable: true
                          properties:
                            key:
                              description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                Component in a trusted namespace may name another namespace.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        optional:
                          description: |-
                            If true, Freshet skips this entry while its object, key or file does not exist. Defaults to
                            false.
                          type: boolean
                        path:
                          description: |-
                            The file in `source`, such as prod/values.yaml. Defaults to values.yaml. A source that is a
                            single file needs no path.
                          maxLength: 1024
                          minLength: 1
                          nullable: true
                          type: string
                        secretRef:
                          description: The Secret, and its key, that holds the values file.
                          nullable: true
                          properties:
                            key:
                              description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                              maxLength: 253
                              nullable: true
                              pattern: "^[-._a-zA-Z0-9]+$"
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                Component in a trusted namespace may name another namespace.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        source:
                          description: Another source that holds the values file. Freshet fetches that source as an include.
                          nullable: true
                          properties:
                            bucket:
                              description: The objects in a bucket of S3, Google Cloud Storage or Azure Blob Storage.
                              nullable: true
                              properties:
                                endpoint:
                                  description: |-
                                    The http or https URL of the server, without the bucket. Defaults to that of Amazon or Google.
                                    Required for Azure, where it is `https://ACCOUNT.blob.core.windows.net`.
                                  maxLength: 2048
                                  nullable: true
                                  pattern: "^https?://[^/?#@]+[^?#]*$"
                                  type: string
                                region:
                                  description: The region of an S3 bucket. Defaults to the region that the server names, or else us-east-1.
                                  maxLength: 64
                                  nullable: true
                                  pattern: "^[-_a-zA-Z0-9]+$"
                                  type: string
                                url:
                                  description: |-
                                    `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. The prefix is a folder,
                                    or the name of one object. With no prefix, the source is the whole bucket.
                                  maxLength: 2048
                                  pattern: "^(s3|gs|az)://[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?$"
                                  type: string
                                virtualHosted:
                                  description: |-
                                    If true, the bucket's name goes before the host of `endpoint`, and not into the path. Some
                                    S3-compatible services require that. Defaults to false.
                                  type: boolean
                              required:
                              - url
                              type: object
                              x-kubernetes-validations:
                              - message: an az:// bucket needs endpoint, such as https://ACCOUNT.blob.core.windows.net
                                rule: "!self.url.startsWith('az://') || has(self.endpoint)"
                            git:
                              description: A Git repository.
                              nullable: true
                              properties:
                                ref:
                                  description: |-
                                    A branch, a tag, a full ref name or a full commit id. Defaults to the repository's default
                                    branch.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                semver:
                                  description: |-
                                    A version range, such as ">=2.8 <3" or "*". Freshet follows the newest tag in the range. Do
                                    not set both `semver` and `ref`.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                submodules:
                                  description: |-
                                    If true, Freshet fetches the submodules that the Component reads. If false, the folder of a
                                    submodule counts as empty. Defaults to true.
                                  nullable: true
                                  type: boolean
                                url:
                                  description: |-
                                    The repository's https or ssh URL, or user@host:path. The URL must not contain a password:
                                    use `secretRef` for credentials.
                                  maxLength: 2048
                                  pattern: "^(https://([^/?#@:]+@)?[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$"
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
                                  description: |-
                                    The API URL of GitHub Enterprise. On a self-hosted server, the URL ends in /api/v3. Defaults
                                    to the API of github.com.
                                  maxLength: 2048
                                  nullable: true
                                  pattern: "^https?://[^/?#@]+[^?#]*$"
                                  type: string
                                assets:
                                  description: |-
                                    The names of the release assets to fetch. Together they are one revision. Required, unless
                                    `clusterAPI` is set: the default is then the provider's components file.
                                  items:
                                    maxLength: 255
                                    minLength: 1
                                    type: string
                                  maxItems: 100
                                  minItems: 1
                                  type: array
                                repository:
                                  description: The GitHub repository, as owner/name.
                                  maxLength: 255
                                  pattern: "^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"
                                  type: string
                                semver:
                                  description: |-
                                    A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                    Set either `semver` or `version`.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                version:
                                  description: The exact tag of the release, such as v1.2.3. Set either `version` or `semver`.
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
                              description: Files of a generic package in GitLab's package registry.
                              nullable: true
                              properties:
                                files:
                                  description: |-
                                    The names of the package files to fetch. Together they are one revision. Required, unless
                                    `clusterAPI` is set: the default is then the provider's components file.
                                  items:
                                    maxLength: 255
                                    minLength: 1
                                    type: string
                                  maxItems: 100
                                  minItems: 1
                                  type: array
                                package:
                                  description: The name of the generic package.
                                  maxLength: 255
                                  minLength: 1
                                  type: string
                                project:
                                  description: The GitLab project, as group/name or as a numeric id.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                semver:
                                  description: |-
                                    A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                    Set either `semver` or `version`.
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
                                  description: The exact version of the package. Set either `version` or `semver`.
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
                              description: A chart in a Helm repository or an OCI registry. `path` starts at that chart's folder.
                              nullable: true
                              properties:
                                chart:
                                  description: The chart's name.
                                  maxLength: 255
                                  pattern: "^[a-zA-Z0-9][-._a-zA-Z0-9]*$"
                                  type: string
                                plainHttp:
                                  description: If true, Freshet connects to an OCI registry without TLS. Defaults to false.
                                  type: boolean
                                repository:
                                  description: |-
                                    The http, https or oci URL of the chart repository, without the chart's name. An http or
                                    https URL may have a query.
                                  maxLength: 2048
                                  pattern: "^(https?://[^/?#@]+[^#]*|oci://[^/?#@]+[^?#]*)$"
                                  type: string
                                semver:
                                  description: |-
                                    A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                    Set either `semver` or `version`.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                version:
                                  description: |-
                                    The version of the chart, as for `helm install --version`. Set either `version` or
                                    `semver`.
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
                              description: One file or one archive at an HTTP or HTTPS URL.
                              nullable: true
                              properties:
                                url:
                                  description: The http or https URL of the file or archive.
                                  maxLength: 8192
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an http or https URL with no user name or password; use secretRef for credentials
                                    rule: isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')
                              required:
                              - url
                              type: object
                            identity:
                              description: A workload identity for a cloud's registry or bucket, in place of `secretRef`.
                              nullable: true
                              properties:
                                provider:
                                  description: The cloud that has the registry or the bucket.
                                  enum:
                                  - aws
                                  - gcp
                                  - azure
                                  type: string
                                serviceAccountName:
                                  description: |-
                                    A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
                                    Component's own account must be allowed to get it, and to create its tokens.
                                  maxLength: 253
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                  type: string
                              required:
                              - provider
                              - serviceAccountName
                              type: object
                            interval:
                              description: How often Freshet checks this source for new content. Defaults to `spec.source.interval`.
                              maxLength: 32
                              nullable: true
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
                                  description: If true, Freshet connects to the OCI registry without TLS. Defaults to false.
                                  type: boolean
                                repository:
                                  description: The OCI repository, as host/path, without a tag.
                                  maxLength: 1024
                                  pattern: "^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"
                                  type: string
                                semver:
                                  description: |-
                                    A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                    Set either `semver` or `version`.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                version:
                                  description: A tag, or the digest of an OCI manifest. Set either `version` or `semver`.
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
                                A Secret with the same keys as the Secret of `spec.source.secretRef`. Without this field, the
                                source gets credentials as any other include does.
                              nullable: true
                              properties:
                                name:
                                  description: The name of the Secret or ConfigMap.
                                  maxLength: 253
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                  type: string
                                namespace:
                                  description: |-
                                    The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                    Component in a trusted namespace may name another namespace.
                                  maxLength: 63
                                  nullable: true
                                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                  type: string
                              required:
                              - name
                              type: object
                            verify:
                              description: Checksums or a signature that the content must match before Freshet uses the content.
                              nullable: true
                              properties:
                                checksums:
                                  description: |-
                                    The name of a file of SHA-256 checksums, such as SHA256SUMS. The file must be next to the
                                    source's files, and must list each of them. For http, github and gitlab sources.
                                  maxLength: 255
                                  minLength: 1
                                  nullable: true
                                  type: string
                                keyless:
                                  description: |-
                                    Who may sign with cosign and no key. One of these must have signed the checksums file, or the
                                    OCI artifact or chart.
                                  items:
                                    description: The identity in the certificate of a keyless signature.
                                    properties:
                                      issuer:
                                        description: |-
                                          The OIDC issuer, such as `https://token.actions.githubusercontent.com`. A value that begins
                                          with ^ is a regular expression. Any other value must match exactly.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                      subject:
                                        description: |-
                                          The signer's email address or workflow URL, such as `^https://github.com/acme/`. A value that
                                          begins with ^ is a regular expression. Any other value must match exactly.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                    required:
                                    - issuer
                                    - subject
                                    type: object
                                  maxItems: 20
                                  minItems: 1
                                  type: array
                                publicKeySecretRef:
                                  description: |-
                                    A Secret with public keys. One of the keys must have signed the checksums file, the OCI
                                    artifact or chart, or the Git commit or tag. Freshet trusts every entry whose name ends in
                                    .pub, and for Git also in .sshpub, .asc, .gpg or `allowed_signers`.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The name of the Secret or ConfigMap.
                                      maxLength: 253
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                      type: string
                                    namespace:
                                      description: |-
                                        The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                        Component in a trusted namespace may name another namespace.
                                      maxLength: 63
                                      nullable: true
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                      type: string
                                  required:
                                  - name
                                  type: object
                                signed:
                                  description: The Git objects that must have a signature.
                                  enum:
                                  - Commit
                                  - Tag
                                  - TagAndCommit
                                  type: string
                                trustedRootSecretRef:
                                  description: |-
                                    A Secret whose key `trusted_root.json` has the Sigstore trusted root for `keyless`. Defaults
                                    to the root of the public Sigstore service, which is built into Freshet.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The name of the Secret or ConfigMap.
                                      maxLength: 253
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                      type: string
                                    namespace:
                                      description: |-
                                        The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                        Component in a trusted namespace may name another namespace.
                                      maxLength: 63
                                      nullable: true
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: set at most one of publicKeySecretRef and keyless
                                rule: "!(has(self.publicKeySecretRef) && has(self.keyless))"
                              - message: trustedRootSecretRef needs keyless
                                rule: "!has(self.trustedRootSecretRef) || has(self.keyless)"
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of http, github, gitlab, oci, git, helm and bucket
                            rule: "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), has(self.bucket)].exists_one(set, set)"
                          - message: github needs assets, and gitlab needs files
                            rule: "(!has(self.github) || has(self.github.assets)) && (!has(self.gitlab) || has(self.gitlab.files))"
                          - message: verify needs checksums for an http, github or gitlab source, publicKeySecretRef or keyless for an OCI artifact or OCI chart, and publicKeySecretRef for git, which alone may have signed; other sources cannot be verified
                            rule: "!has(self.verify) || (has(self.git) || !has(self.verify.signed)) && (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) : has(self.git) ? has(self.verify.publicKeySecretRef) : (has(self.verify.publicKeySecretRef) || has(self.verify.keyless)) && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))"
                          - message: identity is for a bucket, an OCI artifact or an OCI chart, and replaces secretRef
                            rule: "!has(self.identity) || !has(self.secretRef) && (has(self.bucket) || has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://'))"
                        targetPath:
                          description: |-
                            The one value to set, written as for `helm --set`, such as `auth.password` or
                            `hosts[0].name`. The whole content of the key or the file becomes that value, as a string.
                          maxLength: 1024
                          minLength: 1
                          nullable: true
                          type: string
                        typed:
                          description: |-
                            If true, the value for `targetPath` is read as Flux and `helm --set` read it. So `true` is a
                            boolean, `3` is a number, and `{a,b}` is a list. Defaults to false.
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretRef, configMapRef and source
                        rule: "[has(self.secretRef), has(self.configMapRef), has(self.source)].exists_one(set, set)"
                      - message: path needs source; for a Secret or a ConfigMap, set key
                        rule: "!has(self.path) || has(self.source)"
                    maxItems: 20
                    type: array
                type: object
              images:
                description: |-
                  Rules that change the registry, name, tag or digest of container images. If several rules
                  match an image, the rule with the longest `from` is used.
                items:
                  description: Gives the images that match `from` another name, tag or digest.
                  properties:
                    digest:
                      description: The new digest of the image.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    from:
                      description: |-
                        The start of the image names to match, such as registry.k8s.io/, without a tag. A leading */
                        matches everything up to the last slash.
                      maxLength: 512
                      minLength: 1
                      pattern: "^([^\\s@/]+/)*[^\\s@:/]*$|^[^\\s@/]+:[0-9]+$"
                      type: string
                    tag:
                      description: |-
                        The new tag of the image. Setting `tag` or `digest` removes the image's original tag and
                        digest.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    to:
                      description: The text that replaces `from` in the image name, such as mirror.example.com/k8s/.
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
              keepNamespaces:
                description: |-
                  If true, `targetNamespace` is only the default for objects that name no namespace, as in Argo
                  CD. A Namespace that the source declares is then not renamed. Defaults to false.
                type: boolean
              kubeConfig:
                description: |-
                  Applies the objects to another cluster, with the permissions of a kubeconfig. By default,
                  the objects are applied to the cluster that Freshet runs in.
                nullable: true
                properties:
                  secretRef:
                    description: The Secret that holds the kubeconfig. Freshet uses the kubeconfig's current context.
                    properties:
                      key:
                        description: The key to read. Defaults to `values.yaml` for Helm values, and to `value` for a kubeconfig.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                          Component in a trusted namespace may name another namespace.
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
                  Fields to merge into the kustomization at `path` before kustomize builds it, as in Flux. If
                  the folder has no kustomization, Freshet generates a kustomization from its .yaml and .yml
                  files.
                nullable: true
                properties:
                  commonAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations that are added to the kustomization's `commonAnnotations`.
                    type: object
                  components:
                    description: Paths of kustomize components, which are appended to the kustomization's `components`.
                    items:
                      type: string
                    type: array
                  images:
                    description: |-
                      Entries for the kustomization's `images`. Each entry replaces an existing entry of the same
                      name.
                    items:
                      description: An entry of a kustomization's `images`.
                      properties:
                        digest:
                          description: The new digest of the image.
                          nullable: true
                          type: string
                        name:
                          description: The name of the image to change.
                          type: string
                        newName:
                          description: The new name of the image.
                          nullable: true
                          type: string
                        newTag:
                          description: The new tag of the image.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  labels:
                    description: Entries that are appended to the kustomization's `labels`.
                    items:
                      description: An entry of a kustomization's `labels`.
                      properties:
                        includeSelectors:
                          description: If true, the labels are also added to selectors and to pod templates. Defaults to false.
                          type: boolean
                        includeTemplates:
                          description: If true, the labels are also added to pod templates. Defaults to false.
                          type: boolean
                        pairs:
                          additionalProperties:
                            type: string
                          description: The labels to add to every object.
                          type: object
                      required:
                      - pairs
                      type: object
                    type: array
                  namePrefix:
                    description: Sets `namePrefix` in the kustomization.
                    nullable: true
                    type: string
                  nameSuffix:
                    description: Sets `nameSuffix` in the kustomization.
                    nullable: true
                    type: string
                  namespace:
                    description: Sets `namespace` in the kustomization.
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
                          description: The objects to patch. An object must match every field that is set.
                          nullable: true
                          properties:
                            annotationSelector:
                              description: A selector for annotations, in the syntax of `labelSelector`.
                              nullable: true
                              type: string
                            group:
                              description: A regular expression that must match the whole API group.
                              nullable: true
                              type: string
                            kind:
                              description: A regular expression that must match the whole kind.
                              nullable: true
                              type: string
                            labelSelector:
                              description: A label selector, as in `kubectl get -l`.
                              nullable: true
                              type: string
                            name:
                              description: A regular expression that must match the whole name of the object.
                              nullable: true
                              type: string
                            namespace:
                              description: A regular expression that must match the whole namespace of the object.
                              nullable: true
                              type: string
                            version:
                              description: A regular expression that must match the whole API version, without the group.
                              nullable: true
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                  replicas:
                    description: |-
                      Entries for the kustomization's `replicas`. Each entry replaces an existing entry of the same
                      name.
                    items:
                      description: An entry of a kustomization's `replicas`.
                      properties:
                        count:
                          description: The number of replicas.
                          format: uint16
                          maximum: 65535.0
                          minimum: 0.0
                          type: integer
                        name:
                          description: The name of the workload.
                          type: string
                      required:
                      - count
                      - name
                      type: object
                    type: array
                type: object
              patches:
                description: Patches for the source's objects. Freshet applies the patches in this order.
                items:
                  description: A JSON patch or a merge patch for the source's objects.
                  properties:
                    optional:
                      description: If true, Freshet does not warn when the patch matches no object. Defaults to false.
                      type: boolean
                    patch:
                      description: |-
                        The patch, as YAML or JSON text. A list is a JSON patch (RFC 6902). A mapping is a merge
                        patch.
                      minLength: 1
                      type: string
                    target:
                      description: |-
                        The objects to patch. An object must match every field that is set. Without a target, a
                        merge patch applies to the object that has the patch's own apiVersion, kind, name and
                        namespace.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: A selector for annotations, in the syntax of `labelSelector`.
                          nullable: true
                          type: string
                        group:
                          description: A regular expression that must match the whole API group.
                          nullable: true
                          type: string
                        kind:
                          description: A regular expression that must match the whole kind.
                          nullable: true
                          type: string
                        labelSelector:
                          description: A label selector, as in `kubectl get -l`.
                          nullable: true
                          type: string
                        name:
                          description: A regular expression that must match the whole name of the object.
                          nullable: true
                          type: string
                        namespace:
                          description: A regular expression that must match the whole namespace of the object.
                          nullable: true
                          type: string
                        version:
                          description: A regular expression that must match the whole API version, without the group.
                          nullable: true
                          type: string
                      type: object
                    type:
                      description: |-
                        How a merge patch treats lists. Strategic merges list items by key, as kustomize does. Merge
                        replaces the whole list, as in RFC 7396. Defaults to Strategic.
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
                description: |-
                  The folder or file to use inside an archive or a repository, such as deploy/production.
                  Defaults to the root of the source.
                maxLength: 1024
                nullable: true
                type: string
              prune:
                default:
                  enabled: true
                  maxPercent: 50
                description: |-
                  What Freshet does with objects that were removed from the source. By default, Freshet
                  deletes them.
                properties:
                  enabled:
                    default: true
                    description: If true, Freshet deletes objects that were removed from the source.
                    type: boolean
                  maxPercent:
                    default: 50
                    description: |-
                      A percentage, from 0 to 100. If a revision would delete more than this share of the objects,
                      and also more than five objects, the deletions wait for `freshet approve --prune`.
                    format: uint8
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                type: object
              revision:
                default:
                  policy: Follow
                description: |-
                  Controls which revision is applied: approval, promotion, windows, pinning and automatic
                  rollback. By default, Freshet applies each new revision at once.
                properties:
                  follow:
                    description: |-
                      Applies new content only after it has been healthy in another Component. A pin overrides this
                      field.
                    nullable: true
                    properties:
                      component:
                        description: The name of the Component to follow. It must have the same source as this Component.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      healthyFor:
                        description: |-
                          How long a revision must be healthy there without a break, such as 30m. By default, a revision
                          is promoted as soon as it is healthy.
                        maxLength: 32
                        nullable: true
                        pattern: "^([0-9]{1,6}(ms|s|m|h|d))+$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of that Component. Defaults to this Component's namespace. This Component's
                          ServiceAccount must be allowed to get the other Component.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - component
                    type: object
                  pin:
                    description: |-
                      A full digest, as sha256: and 64 hex digits. Freshet applies the content with this digest,
                      even if the source has newer content. A pinned digest needs no approval.
                    nullable: true
                    pattern: "^sha256:[0-9a-f]{64}$"
                    type: string
                  policy:
                    default: Follow
                    description: |-
                      Follow applies new content at once. Approve makes each new digest wait for `freshet
                      approve`, including the first digest.
                    enum:
                    - Follow
                    - Approve
                    type: string
                  rollbackOnFailure:
                    description: |-
                      If true, Freshet rolls back to the last healthy revision when a new revision does not become
                      healthy within `timeout`. Defaults to false.
                    type: boolean
                  windows:
                    description: The times at which a new revision may begin. Repairs and rollbacks do not wait for them.
                    items:
                      description: A period that comes again and again, in which a new revision may or may not begin.
                      properties:
                        duration:
                          description: How long the window stays open, such as 8h or 2d.
                          maxLength: 32
                          pattern: "^([0-9]{1,6}(ms|s|m|h|d))+$"
                          type: string
                        kind:
                          description: |-
                            With any Allow window, a revision begins only within one. Within a Deny window, no revision
                            begins, whatever an Allow window says.
                          enum:
                          - Allow
                          - Deny
                          type: string
                        schedule:
                          description: When the window opens, as the five fields of cron, such as `0 9 * * 1-4`.
                          maxLength: 256
                          minLength: 1
                          type: string
                        timeZone:
                          description: The time zone of `schedule`, such as Europe/Berlin. Defaults to UTC.
                          maxLength: 64
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - duration
                      - kind
                      - schedule
                      type: object
                    maxItems: 20
                    type: array
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount that Freshet impersonates for this Component. It must be in the
                  Component's namespace. By default, a Component in a trusted namespace has the reconciler's
                  own permissions, and any other Component uses the ServiceAccount `default`.
                maxLength: 253
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              source:
                description: Where the manifests come from. Set exactly one kind of source.
                properties:
                  bucket:
                    description: The objects in a bucket of S3, Google Cloud Storage or Azure Blob Storage.
                    nullable: true
                    properties:
                      endpoint:
                        description: |-
                          The http or https URL of the server, without the bucket. Defaults to that of Amazon or Google.
                          Required for Azure, where it is `https://ACCOUNT.blob.core.windows.net`.
                        maxLength: 2048
                        nullable: true
                        pattern: "^https?://[^/?#@]+[^?#]*$"
                        type: string
                      region:
                        description: The region of an S3 bucket. Defaults to the region that the server names, or else us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: "^[-_a-zA-Z0-9]+$"
                        type: string
                      url:
                        description: |-
                          `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. The prefix is a folder,
                          or the name of one object. With no prefix, the source is the whole bucket.
                        maxLength: 2048
                        pattern: "^(s3|gs|az)://[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?$"
                        type: string
                      virtualHosted:
                        description: |-
                          If true, the bucket's name goes before the host of `endpoint`, and not into the path. Some
                          S3-compatible services require that. Defaults to false.
                        type: boolean
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: an az:// bucket needs endpoint, such as https://ACCOUNT.blob.core.windows.net
                      rule: "!self.url.startsWith('az://') || has(self.endpoint)"
                  configMap:
                    description: A ConfigMap in the cluster. Each key of the ConfigMap is one file.
                    nullable: true
                    properties:
                      key:
                        description: The only key to read. By default, Freshet reads every key, in order of name.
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
                          The namespace of the ConfigMap. Defaults to the Component's namespace. Only a Component in a
                          trusted namespace may name another namespace.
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
                        description: |-
                          A branch, a tag, a full ref name or a full commit id. Defaults to the repository's default
                          branch.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      semver:
                        description: |-
                          A version range, such as ">=2.8 <3" or "*". Freshet follows the newest tag in the range. Do
                          not set both `semver` and `ref`.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      submodules:
                        description: |-
                          If true, Freshet fetches the submodules that the Component reads. If false, the folder of a
                          submodule counts as empty. Defaults to true.
                        nullable: true
                        type: boolean
                      url:
                        description: |-
                          The repository's https or ssh URL, or user@host:path. The URL must not contain a password:
                          use `secretRef` for credentials.
                        maxLength: 2048
                        pattern: "^(https://([^/?#@:]+@)?[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$"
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
                        description: |-
                          The API URL of GitHub Enterprise. On a self-hosted server, the URL ends in /api/v3. Defaults
                          to the API of github.com.
                        maxLength: 2048
                        nullable: true
                        pattern: "^https?://[^/?#@]+[^?#]*$"
                        type: string
                      assets:
                        description: |-
                          The names of the release assets to fetch. Together they are one revision. Required, unless
                          `clusterAPI` is set: the default is then the provider's components file.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      repository:
                        description: The GitHub repository, as owner/name.
                        maxLength: 255
                        pattern: "^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"
                        type: string
                      semver:
                        description: |-
                          A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                          Set either `semver` or `version`.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: The exact tag of the release, such as v1.2.3. Set either `version` or `semver`.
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
                    description: Files of a generic package in GitLab's package registry.
                    nullable: true
                    properties:
                      files:
                        description: |-
                          The names of the package files to fetch. Together they are one revision. Required, unless
                          `clusterAPI` is set: the default is then the provider's components file.
                        items:
                          maxLength: 255
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      package:
                        description: The name of the generic package.
                        maxLength: 255
                        minLength: 1
                        type: string
                      project:
                        description: The GitLab project, as group/name or as a numeric id.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      semver:
                        description: |-
                          A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                          Set either `semver` or `version`.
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
                        description: The exact version of the package. Set either `version` or `semver`.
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
                        description: If true, Freshet connects to an OCI registry without TLS. Defaults to false.
                        type: boolean
                      repository:
                        description: |-
                          The http, https or oci URL of the chart repository, without the chart's name. An http or
                          https URL may have a query.
                        maxLength: 2048
                        pattern: "^(https?://[^/?#@]+[^#]*|oci://[^/?#@]+[^?#]*)$"
                        type: string
                      semver:
                        description: |-
                          A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                          Set either `semver` or `version`.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: |-
                          The version of the chart, as for `helm install --version`. Set either `version` or
                          `semver`.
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
                    description: One manifest file or one archive at an HTTP or HTTPS URL.
                    nullable: true
                    properties:
                      url:
                        description: The http or https URL of the file or archive.
                        maxLength: 8192
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no user name or password; use secretRef for credentials
                          rule: isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')
                    required:
                    - url
                    type: object
                  identity:
                    description: A workload identity for a cloud's registry or bucket, in place of `secretRef`.
                    nullable: true
                    properties:
                      provider:
                        description: The cloud that has the registry or the bucket.
                        enum:
                        - aws
                        - gcp
                        - azure
                        type: string
                      serviceAccountName:
                        description: |-
                          A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
                          Component's own account must be allowed to get it, and to create its tokens.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                    required:
                    - provider
                    - serviceAccountName
                    type: object
                  includeCredentials:
                    description: |-
                      Credentials for includes: remote kustomize bases and files, charts and submodules. An
                      include gets the entry with the longest matching `urlPrefix`. With no such entry, an include
                      on the source's own host gets `secretRef` or `identity`, and any other include gets no
                      credentials.
                    items:
                      description: The credentials for the includes under one URL.
                      properties:
                        identity:
                          description: A workload identity for a cloud's registry, in place of `secretRef`.
                          nullable: true
                          properties:
                            provider:
                              description: The cloud that has the registry or the bucket.
                              enum:
                              - aws
                              - gcp
                              - azure
                              type: string
                            serviceAccountName:
                              description: |-
                                A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
                                Component's own account must be allowed to get it, and to create its tokens.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                          required:
                          - provider
                          - serviceAccountName
                          type: object
                        secretRef:
                          description: A Secret with the same keys as the Secret of `source.secretRef`.
                          nullable: true
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                Component in a trusted namespace may name another namespace.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        urlPrefix:
                          description: |-
                            The beginning of an include's URL, such as `https://git.example.com/platform/`. The prefix
                            matches only whole names of hosts and folders.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - urlPrefix
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of secretRef and identity
                        rule: has(self.secretRef) != has(self.identity)
                    maxItems: 50
                    type: array
                  inline:
                    description: Manifests written directly in the Component, as YAML or JSON text.
                    nullable: true
                    type: string
                  interval:
                    default: "1m"
                    description: How often Freshet checks the source for new content, such as 30s or 1h30m.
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
                        description: If true, Freshet connects to the OCI registry without TLS. Defaults to false.
                        type: boolean
                      repository:
                        description: The OCI repository, as host/path, without a tag.
                        maxLength: 1024
                        pattern: "^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"
                        type: string
                      semver:
                        description: |-
                          A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                          Set either `semver` or `version`.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      version:
                        description: A tag, or the digest of an OCI manifest. Set either `version` or `semver`.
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
                      A Secret with credentials for a remote source. Use the key `token`, or `username` and
                      `password`, to log in. Use `ca.crt` for a private CA, `tls.crt` and `tls.key` for a client
                      certificate, `identity` and `known_hosts` for Git over SSH, and `.dockerconfigjson` for an
                      OCI registry. Use `githubAppID`, `githubAppInstallationID` and `githubAppPrivateKey` for a
                      GitHub App, and `accesskey` and `secretkey` for S3.
                    nullable: true
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                          Component in a trusted namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  verify:
                    description: Checksums or a signature that the content must match before Freshet uses the content.
                    nullable: true
                    properties:
                      checksums:
                        description: |-
                          The name of a file of SHA-256 checksums, such as SHA256SUMS. The file must be next to the
                          source's files, and must list each of them. For http, github and gitlab sources.
                        maxLength: 255
                        minLength: 1
                        nullable: true
                        type: string
                      keyless:
                        description: |-
                          Who may sign with cosign and no key. One of these must have signed the checksums file, or the
                          OCI artifact or chart.
                        items:
                          description: The identity in the certificate of a keyless signature.
                          properties:
                            issuer:
                              description: |-
                                The OIDC issuer, such as `https://token.actions.githubusercontent.com`. A value that begins
                                with ^ is a regular expression. Any other value must match exactly.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            subject:
                              description: |-
                                The signer's email address or workflow URL, such as `^https://github.com/acme/`. A value that
                                begins with ^ is a regular expression. Any other value must match exactly.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - issuer
                          - subject
                          type: object
                        maxItems: 20
                        minItems: 1
                        type: array
                      publicKeySecretRef:
                        description: |-
                          A Secret with public keys. One of the keys must have signed the checksums file, the OCI
                          artifact or chart, or the Git commit or tag. Freshet trusts every entry whose name ends in
                          .pub, and for Git also in .sshpub, .asc, .gpg or `allowed_signers`.
                        nullable: true
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            type: string
                          namespace:
                            description: |-
                              The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                              Component in a trusted namespace may name another namespace.
                            maxLength: 63
                            nullable: true
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                            type: string
                        required:
                        - name
                        type: object
                      signed:
                        description: The Git objects that must have a signature.
                        enum:
                        - Commit
                        - Tag
                        - TagAndCommit
                        type: string
                      trustedRootSecretRef:
                        description: |-
                          A Secret whose key `trusted_root.json` has the Sigstore trusted root for `keyless`. Defaults
                          to the root of the public Sigstore service, which is built into Freshet.
                        nullable: true
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            type: string
                          namespace:
                            description: |-
                              The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                              Component in a trusted namespace may name another namespace.
                            maxLength: 63
                            nullable: true
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of publicKeySecretRef and keyless
                      rule: "!(has(self.publicKeySecretRef) && has(self.keyless))"
                    - message: trustedRootSecretRef needs keyless
                      rule: "!has(self.trustedRootSecretRef) || has(self.keyless)"
                type: object
                x-kubernetes-validations:
                - message: set exactly one of http, github, gitlab, oci, git, helm, bucket, configMap and inline
                  rule: "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), has(self.bucket), has(self.configMap), has(self.inline)].exists_one(set, set)"
                - message: "secretRef needs a remote source: remove it for configMap and inline"
                  rule: "!has(self.secretRef) || !(has(self.configMap) || has(self.inline))"
                - message: verify needs checksums for an http, github or gitlab source, publicKeySecretRef or keyless for an OCI artifact or OCI chart, and publicKeySecretRef for git, which alone may have signed; other sources cannot be verified
                  rule: "!has(self.verify) || (has(self.git) || !has(self.verify.signed)) && (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) : has(self.git) ? has(self.verify.publicKeySecretRef) : (has(self.verify.publicKeySecretRef) || has(self.verify.keyless)) && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))"
                - message: identity is for a bucket, an OCI artifact or an OCI chart, and replaces secretRef
                  rule: "!has(self.identity) || !has(self.secretRef) && (has(self.bucket) || has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://'))"
              suspend:
                description: |-
                  If true, Freshet stops all writes to the Component's objects. The source is still fetched,
                  and only the Fetched condition is kept current. Drifted is Unknown. Defaults to false.
                type: boolean
              targetNamespace:
                description: |-
                  The namespace for objects whose manifest names no namespace. Defaults to the Component's
                  namespace. The namespace must exist, unless the source declares it or `createNamespace` is
                  set. If the source is not a chart and declares exactly one Namespace, Freshet renames that
                  Namespace to `targetNamespace` and moves its objects too.
                maxLength: 63
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                type: string
              timeout:
                default: "5m"
                description: |-
                  How long the objects may take to become healthy, such as 90s or 10m. Each revision gets the
                  whole time. The same limit applies to each hook, to the finalizers of a deleted object, and
                  to deleting the objects together with the Component.
                maxLength: 32
                pattern: "^([0-9]{1,6}(ms|s|m|h))+$"
                type: string
              variables:
                description: |-
                  Values for `${NAME}` placeholders in the manifests and the patches. Placeholders are
                  replaced only if `variables` or `clusterAPI` is set.
                nullable: true
                properties:
                  allowUnset:
                    description: |-
                      If true, a variable with no value and no default is empty, as in Flux. If false, such a
                      variable is an error. Defaults to false.
                    type: boolean
                  from:
                    description: |-
                      Secrets and ConfigMaps in which every key is a variable. A later entry overrides an earlier
                      entry. A change to a Secret or ConfigMap takes effect at once.
                    items:
                      description: An object whose keys are variables. Set exactly one of `secretRef` and `configMapRef`.
                      properties:
                        configMapRef:
                          description: A ConfigMap in which every key is a variable.
                          nullable: true
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                Component in a trusted namespace may name another namespace.
                              maxLength: 63
                              nullable: true
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              type: string
                          required:
                          - name
                          type: object
                        optional:
                          description: If true, the Secret or ConfigMap does not have to exist. Defaults to false.
                          type: boolean
                        secretRef:
                          description: A Secret in which every key is a variable.
                          nullable: true
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                              type: string
                            namespace:
                              description: |-
                                The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                Component in a trusted namespace may name another namespace.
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
                  ignoreQuotes:
                    description: |-
                      If true, quotes around a placeholder in the input of kustomize do not count, as in Flux. So
                      `"${N}"` can become a number. Defaults to false.
                    type: boolean
                  stripNewlines:
                    description: If true, line breaks are removed from every value, as in Flux. Defaults to false.
                    type: boolean
                  values:
                    additionalProperties:
                      type: string
                    description: Variables, as a map from name to value. These values override the values from `from`.
                    type: object
                type: object
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: source.github needs assets and source.gitlab needs files, unless clusterAPI is set
              rule: has(self.clusterAPI) || (!has(self.source.github) || has(self.source.github.assets)) && (!has(self.source.gitlab) || has(self.source.gitlab.files))
            - message: forceNamespace needs targetNamespace
              rule: "!has(self.forceNamespace) || !self.forceNamespace || has(self.targetNamespace)"
          status:
            description: What the reconciler last found. The status is written only when it changes.
            nullable: true
            properties:
              appliedRevision:
                description: The last revision for which Freshet wrote every object.
                nullable: true
                properties:
                  commit:
                    description: The commit that has this content. Present only for a Git source.
                    nullable: true
                    properties:
                      author:
                        description: The name of the commit's author.
                        type: string
                      id:
                        description: The full id of the commit.
                        type: string
                      subject:
                        description: The first line of the commit's message.
                        type: string
                    required:
                    - id
                    type: object
                  contentDigest:
                    description: |-
                      The SHA-256 digest of the files that the Component reads from the source, and of its
                      includes. A change to any other file of the source leaves this digest as it is.
                    nullable: true
                    type: string
                  digest:
                    description: The SHA-256 digest of the whole source.
                    type: string
                  etag:
                    description: |-
                      The ETag that this content had when Freshet first fetched it. For a Git source, this is the
                      commit.
                    nullable: true
                    type: string
                  includes:
                    description: The remote content that the revision has besides the source.
                    items:
                      description: A remote base or file, a chart or a submodule that is part of a revision.
                      properties:
                        digest:
                          description: The SHA-256 digest of the whole include.
                          type: string
                        url:
                          description: Where the include comes from, without any query that may hold a credential.
                          type: string
                      required:
                      - digest
                      - url
                      type: object
                    type: array
                  version:
                    description: |-
                      The version that the source gives for this content, such as a release tag. Absent if the
                      source gives no version.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              availableRevision:
                description: The newest revision that was fetched from the source, even if the revision cannot be used.
                nullable: true
                properties:
                  commit:
                    description: The commit that has this content. Present only for a Git source.
                    nullable: true
                    properties:
                      author:
                        description: The name of the commit's author.
                        type: string
                      id:
                        description: The full id of the commit.
                        type: string
                      subject:
                        description: The first line of the commit's message.
                        type: string
                    required:
                    - id
                    type: object
                  contentDigest:
                    description: |-
                      The SHA-256 digest of the files that the Component reads from the source, and of its
                      includes. A change to any other file of the source leaves this digest as it is.
                    nullable: true
                    type: string
                  digest:
                    description: The SHA-256 digest of the whole source.
                    type: string
                  etag:
                    description: |-
                      The ETag that this content had when Freshet first fetched it. For a Git source, this is the
                      commit.
                    nullable: true
                    type: string
                  includes:
                    description: The remote content that the revision has besides the source.
                    items:
                      description: A remote base or file, a chart or a submodule that is part of a revision.
                      properties:
                        digest:
                          description: The SHA-256 digest of the whole include.
                          type: string
                        url:
                          description: Where the include comes from, without any query that may hold a credential.
                          type: string
                      required:
                      - digest
                      - url
                      type: object
                    type: array
                  version:
                    description: |-
                      The version that the source gives for this content, such as a release tag. Absent if the
                      source gives no version.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              candidates:
                description: |-
                  The content that Freshet has stored because it may be promoted to this Component, oldest first.
                  Present only with `revision.follow`.
                items:
                  description: Content that may be promoted to a Component.
                  properties:
                    contentDigest:
                      description: The SHA-256 digest of the files that this Component reads, and of their includes.
                      nullable: true
                      type: string
                    digest:
                      description: The SHA-256 digest of the whole source.
                      type: string
                    earned:
                      description: Whether the candidate has earned promotion.
                      type: boolean
                    healthySince:
                      description: |-
                        Since when the candidate has been healthy in the followed Component. Present only until it has
                        earned promotion.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - digest
                  type: object
                type: array
              conditions:
                description: |-
                  The conditions Fetched, Applied, Healthy, Drifted, Pruned and Ready. The conditions
                  Supported, Patched and UpToDate are present only while they are False.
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
                description: |-
                  The objects that Freshet could not write, each with a reason. Lists at most 200 objects. The
                  reconciler's log has all failures.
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
                      description: The object's namespace. Absent for a cluster-scoped object.
                      nullable: true
                      type: string
                    reason:
                      description: Why the write failed, as a stable name such as Forbidden or Invalid.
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
                description: Deletions that wait for approval. Approve them with `freshet approve --prune`.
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
                      description: |-
                        Why the revision was applied: `Installed`, `SourceChanged`, `SpecChanged`, `ClusterChanged`,
                        `LookupChanged` or `Rollback`.
                      type: string
                    commit:
                      description: The commit that began the revision. Present only for a Git source.
                      nullable: true
                      properties:
                        author:
                          description: The name of the commit's author.
                          type: string
                        id:
                          description: The full id of the commit.
                          type: string
                        subject:
                          description: The first line of the commit's message.
                          type: string
                      required:
                      - id
                      type: object
                    configured:
                      description: The number of objects that the revision changed.
                      format: int64
                      type: integer
                    contentDigest:
                      description: |-
                        The SHA-256 digest of the files that the Component reads from the source, and of its
                        includes. A change to any other file of the source leaves this digest as it is.
                      nullable: true
                      type: string
                    created:
                      description: The number of objects that the revision created.
                      format: int64
                      type: integer
                    deleted:
                      description: The number of objects that the revision deleted.
                      format: int64
                      type: integer
                    digest:
                      description: |-
                        The SHA-256 digest of the whole source. In the newest entry, this digest follows the source
                        for as long as `contentDigest` stays the same.
                      type: string
                    healthy:
                      default: false
                      description: True if all objects of the revision have been healthy at the same time.
                      type: boolean
                    healthySeconds:
                      description: |-
                        For how many seconds the revision had been healthy without a break when the next revision began.
                        Absent if it was not healthy then.
                      format: int64
                      nullable: true
                      type: integer
                    outcome:
                      description: |-
                        The result: `Applying`, `Applied`, `Failed`, `RolledBack` or `Superseded`. `Superseded`
                        means that a later revision began before this revision was fully written.
                      type: string
                    revision:
                      default: 0
                      description: |-
                        The number of the revision, counted from 1. Commands accept this number in place of a
                        digest. Two revisions can have the same digest, but not the same number.
                      format: int64
                      type: integer
                    time:
                      description: When Freshet began to apply the revision.
                      format: date-time
                      type: string
                    traceId:
                      description: The id of the trace in which Freshet began to apply the revision.
                      nullable: true
                      type: string
                    version:
                      description: |-
                        The version that the source gives for this content, such as a release tag. Absent if the
                        source gives no version.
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
                description: The last value of the freshet.dev/refresh annotation for which Freshet fetched the source.
                nullable: true
                type: string
              lastHandledRollback:
                description: The last value of the freshet.dev/rollback-to annotation that Freshet handled.
                nullable: true
                type: string
              lostRecord:
                description: |-
                  Present only while the Component waits for its record to be restored, or for an approval to
                  go on without the record.
                nullable: true
                properties:
                  earlierApproval:
                    description: |-
                      The value that the freshet.dev/approve annotation had when the wait began. Only another value
                      ends the wait.
                    nullable: true
                    type: string
                type: object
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
                description: The objects that the freshet.dev/pause-until annotation pauses. Lists at most 200 objects.
                items:
                  description: An object that Freshet does not write to for now.
                  properties:
                    object:
                      description: The kind, namespace and name of the paused object.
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
                description: |-
                  The revision that waits, and what applying it would change. Present only while an
                  approval, a promotion, a window, a pin or a rollback holds the revision back.
                nullable: true
                properties:
                  commit:
                    description: The commit that has this content. Present only for a Git source.
                    nullable: true
                    properties:
                      author:
                        description: The name of the commit's author.
                        type: string
                      id:
                        description: The full id of the commit.
                        type: string
                      subject:
                        description: The first line of the commit's message.
                        type: string
                    required:
                    - id
                    type: object
                  configured:
                    description: The number of objects that the revision would change.
                    format: uint
                    minimum: 0.0
                    type: integer
                  contentDigest:
                    description: |-
                      The SHA-256 digest of the files that the Component reads from the source, and of its
                      includes. A change to any other file of the source leaves this digest as it is. Absent if
                      the source is one file, because the two digests are then the same.
                    nullable: true
                    type: string
                  created:
                    description: The number of objects that the revision would create.
                    format: uint
                    minimum: 0.0
                    type: integer
                  deleted:
                    description: The number of applied objects that the revision no longer has.
                    format: uint
                    minimum: 0.0
                    type: integer
                  digest:
                    description: The SHA-256 digest of the whole source.
                    type: string
                  heldUntil:
                    description: When the next window opens. Present only while the revision waits for that window.
                    format: date-time
                    nullable: true
                    type: string
                  hooks:
                    default: 0
                    description: The number of Helm hooks that the revision would run.
                    format: uint
                    minimum: 0.0
                    type: integer
                  includes:
                    description: The remote content that the revision has besides the source.
                    items:
                      description: A remote base or file, a chart or a submodule that is part of a revision.
                      properties:
                        digest:
                          description: The SHA-256 digest of the whole include.
                          type: string
                        url:
                          description: Where the include comes from, without any query that may hold a credential.
                          type: string
                      required:
                      - digest
                      - url
                      type: object
                    type: array
                  objects:
                    description: |-
                      The first 20 objects that the revision would affect. Each has a prefix: `+` created, `~`
                      changed, `-` removed, `!` hook.
                    items:
                      type: string
                    type: array
                  version:
                    description: |-
                      The version that the source gives for this content, such as a release tag. Absent if the
                      source gives no version.
                    nullable: true
                    type: string
                required:
                - configured
                - created
                - deleted
                - digest
                type: object
              progress:
                description: |-
                  The progress of an apply that has taken more than 2 seconds, updated every second. If more
                  than 8 such applies run at once, they take turns to report, so this field and the reason
                  Applying appear later.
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
                    description: The number of objects that are already up to date.
                    format: uint
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - total
                - written
                type: object
              record:
                description: |-
                  Names the Component's record, as the freshet.dev/record annotation does. The record stays the
                  same if someone removes or changes that annotation.
                nullable: true
                type: string
              recordNamespace:
                description: |-
                  The namespace of the Component's record: the Secrets in which Freshet stores what it
                  applied.
                nullable: true
                type: string
              rejectedRevision:
                description: |-
                  The revision that a rollback replaced. Freshet does not apply this revision again until the
                  source or the spec changes, or until you approve the revision.
                nullable: true
                properties:
                  commit:
                    description: The commit that has this content. Present only for a Git source.
                    nullable: true
                    properties:
                      author:
                        description: The name of the commit's author.
                        type: string
                      id:
                        description: The full id of the commit.
                        type: string
                      subject:
                        description: The first line of the commit's message.
                        type: string
                    required:
                    - id
                    type: object
                  contentDigest:
                    description: |-
                      The SHA-256 digest of the files that the Component reads from the source, and of its
                      includes. A change to any other file of the source leaves this digest as it is.
                    nullable: true
                    type: string
                  digest:
                    description: The SHA-256 digest of the whole source.
                    type: string
                  etag:
                    description: |-
                      The ETag that this content had when Freshet first fetched it. For a Git source, this is the
                      commit.
                    nullable: true
                    type: string
                  includes:
                    description: The remote content that the revision has besides the source.
                    items:
                      description: A remote base or file, a chart or a submodule that is part of a revision.
                      properties:
                        digest:
                          description: The SHA-256 digest of the whole include.
                          type: string
                        url:
                          description: Where the include comes from, without any query that may hold a credential.
                          type: string
                      required:
                      - digest
                      - url
                      type: object
                    type: array
                  version:
                    description: |-
                      The version that the source gives for this content, such as a release tag. Absent if the
                      source gives no version.
                    nullable: true
                    type: string
                required:
                - digest
                type: object
              rollbackError:
                description: Why the rollback in `lastHandledRollback` was refused.
                nullable: true
                type: string
              skippedFiles:
                description: |-
                  The files under `path` that Freshet skipped, because they have neither `apiVersion` nor
                  `kind`. Lists at most 200 files.
                items:
                  type: string
                type: array
              summary:
                description: The Component's state in one line, as `kubectl get components` shows it.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: componentsets.freshet.dev
spec:
  group: freshet.dev
  names:
    categories:
    - freshet
    kind: ComponentSet
    plural: componentsets
    singular: componentset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.members"
      name: Members
      type: integer
    - jsonPath: ".status.summary"
      name: Status
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A ComponentSet makes one Component from a template for each entry of a list, each cluster or each folder, and moves a change through them wave by wave.
        properties:
          spec:
            description: Which Components there are, and how a change moves through them.
            properties:
              forEach:
                description: Where the entries come from. Each entry gives one Component, a member of the set.
                properties:
                  clusters:
                    description: One entry for each Cluster of Cluster API, and for each Secret with a kubeconfig.
                    nullable: true
                    properties:
                      kind:
                        description: A kind of object that stands for a cluster.
                        enum:
                        - Cluster
                        - Secret
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Clusters or Secrets. Defaults to the set's namespace. Only a set in a
                          trusted namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                      selector:
                        description: The labels of the Clusters or Secrets. By default, all are selected.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: Further requirements on the labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The name of the label.
                                  type: string
                                operator:
                                  description: How the label is compared with `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: The values for `In` and `NotIn`.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            maxItems: 50
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must have these values.
                            type: object
                        type: object
                    type: object
                  folders:
                    description: One entry for each folder of a source that matches a pattern.
                    nullable: true
                    properties:
                      exclude:
                        description: Patterns like `glob`, for folders to leave out.
                        items:
                          maxLength: 1024
                          type: string
                        maxItems: 100
                        type: array
                      glob:
                        description: The folders, such as `apps/*`. `*` matches within one name, and `**` any number of folders.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      source:
                        description: The repository or archive, written as the `source` of a Component.
                        properties:
                          bucket:
                            description: The objects in a bucket of S3, Google Cloud Storage or Azure Blob Storage.
                            nullable: true
                            properties:
                              endpoint:
                                description: |-
                                  The http or https URL of the server, without the bucket. Defaults to that of Amazon or Google.
                                  Required for Azure, where it is `https://ACCOUNT.blob.core.windows.net`.
                                maxLength: 2048
                                nullable: true
                                pattern: "^https?://[^/?#@]+[^?#]*$"
                                type: string
                              region:
                                description: The region of an S3 bucket. Defaults to the region that the server names, or else us-east-1.
                                maxLength: 64
                                nullable: true
                                pattern: "^[-_a-zA-Z0-9]+$"
                                type: string
                              url:
                                description: |-
                                  `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. The prefix is a folder,
                                  or the name of one object. With no prefix, the source is the whole bucket.
                                maxLength: 2048
                                pattern: "^(s3|gs|az)://[a-zA-Z0-9][-._a-zA-Z0-9]*(/[^?]*)?$"
                                type: string
                              virtualHosted:
                                description: |-
                                  If true, the bucket's name goes before the host of `endpoint`, and not into the path. Some
                                  S3-compatible services require that. Defaults to false.
                                type: boolean
                            required:
                            - url
                            type: object
                            x-kubernetes-validations:
                            - message: an az:// bucket needs endpoint, such as https://ACCOUNT.blob.core.windows.net
                              rule: "!self.url.startsWith('az://') || has(self.endpoint)"
                          configMap:
                            description: A ConfigMap in the cluster. Each key of the ConfigMap is one file.
                            nullable: true
                            properties:
                              key:
                                description: The only key to read. By default, Freshet reads every key, in order of name.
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
                                  The namespace of the ConfigMap. Defaults to the Component's namespace. Only a Component in a
                                  trusted namespace may name another namespace.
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
                                description: |-
                                  A branch, a tag, a full ref name or a full commit id. Defaults to the repository's default
                                  branch.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              semver:
                                description: |-
                                  A version range, such as ">=2.8 <3" or "*". Freshet follows the newest tag in the range. Do
                                  not set both `semver` and `ref`.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              submodules:
                                description: |-
                                  If true, Freshet fetches the submodules that the Component reads. If false, the folder of a
                                  submodule counts as empty. Defaults to true.
                                nullable: true
                                type: boolean
                              url:
                                description: |-
                                  The repository's https or ssh URL, or user@host:path. The URL must not contain a password:
                                  use `secretRef` for credentials.
                                maxLength: 2048
                                pattern: "^(https://([^/?#@:]+@)?[^/?#@]+/|ssh://([^/:@]+@)?[^/@]+/|[^/:@]+@[^/:@]+:)[^?#]+$"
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
                                description: |-
                                  The API URL of GitHub Enterprise. On a self-hosted server, the URL ends in /api/v3. Defaults
                                  to the API of github.com.
                                maxLength: 2048
                                nullable: true
                                pattern: "^https?://[^/?#@]+[^?#]*$"
                                type: string
                              assets:
                                description: |-
                                  The names of the release assets to fetch. Together they are one revision. Required, unless
                                  `clusterAPI` is set: the default is then the provider's components file.
                                items:
                                  maxLength: 255
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                              repository:
                                description: The GitHub repository, as owner/name.
                                maxLength: 255
                                pattern: "^[-._a-zA-Z0-9]+/[-._a-zA-Z0-9]+$"
                                type: string
                              semver:
                                description: |-
                                  A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                  Set either `semver` or `version`.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              version:
                                description: The exact tag of the release, such as v1.2.3. Set either `version` or `semver`.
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
                            description: Files of a generic package in GitLab's package registry.
                            nullable: true
                            properties:
                              files:
                                description: |-
                                  The names of the package files to fetch. Together they are one revision. Required, unless
                                  `clusterAPI` is set: the default is then the provider's components file.
                                items:
                                  maxLength: 255
                                  minLength: 1
                                  type: string
                                maxItems: 100
                                minItems: 1
                                type: array
                              package:
                                description: The name of the generic package.
                                maxLength: 255
                                minLength: 1
                                type: string
                              project:
                                description: The GitLab project, as group/name or as a numeric id.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              semver:
                                description: |-
                                  A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                  Set either `semver` or `version`.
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
                                description: The exact version of the package. Set either `version` or `semver`.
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
                                description: If true, Freshet connects to an OCI registry without TLS. Defaults to false.
                                type: boolean
                              repository:
                                description: |-
                                  The http, https or oci URL of the chart repository, without the chart's name. An http or
                                  https URL may have a query.
                                maxLength: 2048
                                pattern: "^(https?://[^/?#@]+[^#]*|oci://[^/?#@]+[^?#]*)$"
                                type: string
                              semver:
                                description: |-
                                  A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                  Set either `semver` or `version`.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              version:
                                description: |-
                                  The version of the chart, as for `helm install --version`. Set either `version` or
                                  `semver`.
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
                            description: One manifest file or one archive at an HTTP or HTTPS URL.
                            nullable: true
                            properties:
                              url:
                                description: The http or https URL of the file or archive.
                                maxLength: 8192
                                type: string
                                x-kubernetes-validations:
                                - message: must be an http or https URL with no user name or password; use secretRef for credentials
                                  rule: isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')
                            required:
                            - url
                            type: object
                          identity:
                            description: A workload identity for a cloud's registry or bucket, in place of `secretRef`.
                            nullable: true
                            properties:
                              provider:
                                description: The cloud that has the registry or the bucket.
                                enum:
                                - aws
                                - gcp
                                - azure
                                type: string
                              serviceAccountName:
                                description: |-
                                  A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
                                  Component's own account must be allowed to get it, and to create its tokens.
                                maxLength: 253
                                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                type: string
                            required:
                            - provider
                            - serviceAccountName
                            type: object
                          includeCredentials:
                            description: |-
                              Credentials for includes: remote kustomize bases and files, charts and submodules. An
                              include gets the entry with the longest matching `urlPrefix`. With no such entry, an include
                              on the source's own host gets `secretRef` or `identity`, and any other include gets no
                              credentials.
                            items:
                              description: The credentials for the includes under one URL.
                              properties:
                                identity:
                                  description: A workload identity for a cloud's registry, in place of `secretRef`.
                                  nullable: true
                                  properties:
                                    provider:
                                      description: The cloud that has the registry or the bucket.
                                      enum:
                                      - aws
                                      - gcp
                                      - azure
                                      type: string
                                    serviceAccountName:
                                      description: |-
                                        A ServiceAccount in the Component's namespace, with the cloud's usual annotations. The
                                        Component's own account must be allowed to get it, and to create its tokens.
                                      maxLength: 253
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                      type: string
                                  required:
                                  - provider
                                  - serviceAccountName
                                  type: object
                                secretRef:
                                  description: A Secret with the same keys as the Secret of `source.secretRef`.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The name of the Secret or ConfigMap.
                                      maxLength: 253
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                      type: string
                                    namespace:
                                      description: |-
                                        The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                        Component in a trusted namespace may name another namespace.
                                      maxLength: 63
                                      nullable: true
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                      type: string
                                  required:
                                  - name
                                  type: object
                                urlPrefix:
                                  description: |-
                                    The beginning of an include's URL, such as `https://git.example.com/platform/`. The prefix
                                    matches only whole names of hosts and folders.
                                  maxLength: 2048
                                  minLength: 1
                                  type: string
                              required:
                              - urlPrefix
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of secretRef and identity
                                rule: has(self.secretRef) != has(self.identity)
                            maxItems: 50
                            type: array
                          inline:
                            description: Manifests written directly in the Component, as YAML or JSON text.
                            nullable: true
                            type: string
                          interval:
                            default: "1m"
                            description: How often Freshet checks the source for new content, such as 30s or 1h30m.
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
                                description: If true, Freshet connects to the OCI registry without TLS. Defaults to false.
                                type: boolean
                              repository:
                                description: The OCI repository, as host/path, without a tag.
                                maxLength: 1024
                                pattern: "^(oci://)?[^/@]+(/[-._a-z0-9]+)+$"
                                type: string
                              semver:
                                description: |-
                                  A version range, such as ">=2.8 <3" or "*". Freshet follows the newest version in the range.
                                  Set either `semver` or `version`.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              version:
                                description: A tag, or the digest of an OCI manifest. Set either `version` or `semver`.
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
                              A Secret with credentials for a remote source. Use the key `token`, or `username` and
                              `password`, to log in. Use `ca.crt` for a private CA, `tls.crt` and `tls.key` for a client
                              certificate, `identity` and `known_hosts` for Git over SSH, and `.dockerconfigjson` for an
                              OCI registry. Use `githubAppID`, `githubAppInstallationID` and `githubAppPrivateKey` for a
                              GitHub App, and `accesskey` and `secretkey` for S3.
                            nullable: true
                            properties:
                              name:
                                description: The name of the Secret or ConfigMap.
                                maxLength: 253
                                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                type: string
                              namespace:
                                description: |-
                                  The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                  Component in a trusted namespace may name another namespace.
                                maxLength: 63
                                nullable: true
                                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                type: string
                            required:
                            - name
                            type: object
                          verify:
                            description: Checksums or a signature that the content must match before Freshet uses the content.
                            nullable: true
                            properties:
                              checksums:
                                description: |-
                                  The name of a file of SHA-256 checksums, such as SHA256SUMS. The file must be next to the
                                  source's files, and must list each of them. For http, github and gitlab sources.
                                maxLength: 255
                                minLength: 1
                                nullable: true
                                type: string
                              keyless:
                                description: |-
                                  Who may sign with cosign and no key. One of these must have signed the checksums file, or the
                                  OCI artifact or chart.
                                items:
                                  description: The identity in the certificate of a keyless signature.
                                  properties:
                                    issuer:
                                      description: |-
                                        The OIDC issuer, such as `https://token.actions.githubusercontent.com`. A value that begins
                                        with ^ is a regular expression. Any other value must match exactly.
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                    subject:
                                      description: |-
                                        The signer's email address or workflow URL, such as `^https://github.com/acme/`. A value that
                                        begins with ^ is a regular expression. Any other value must match exactly.
                                      maxLength: 1024
                                      minLength: 1
                                      type: string
                                  required:
                                  - issuer
                                  - subject
                                  type: object
                                maxItems: 20
                                minItems: 1
                                type: array
                              publicKeySecretRef:
                                description: |-
                                  A Secret with public keys. One of the keys must have signed the checksums file, the OCI
                                  artifact or chart, or the Git commit or tag. Freshet trusts every entry whose name ends in
                                  .pub, and for Git also in .sshpub, .asc, .gpg or `allowed_signers`.
                                nullable: true
                                properties:
                                  name:
                                    description: The name of the Secret or ConfigMap.
                                    maxLength: 253
                                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                    type: string
                                  namespace:
                                    description: |-
                                      The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                      Component in a trusted namespace may name another namespace.
                                    maxLength: 63
                                    nullable: true
                                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                    type: string
                                required:
                                - name
                                type: object
                              signed:
                                description: The Git objects that must have a signature.
                                enum:
                                - Commit
                                - Tag
                                - TagAndCommit
                                type: string
                              trustedRootSecretRef:
                                description: |-
                                  A Secret whose key `trusted_root.json` has the Sigstore trusted root for `keyless`. Defaults
                                  to the root of the public Sigstore service, which is built into Freshet.
                                nullable: true
                                properties:
                                  name:
                                    description: The name of the Secret or ConfigMap.
                                    maxLength: 253
                                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                                    type: string
                                  namespace:
                                    description: |-
                                      The namespace of the Secret or ConfigMap. Defaults to the Component's namespace. Only a
                                      Component in a trusted namespace may name another namespace.
                                    maxLength: 63
                                    nullable: true
                                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                                    type: string
                                required:
                                - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: set at most one of publicKeySecretRef and keyless
                              rule: "!(has(self.publicKeySecretRef) && has(self.keyless))"
                            - message: trustedRootSecretRef needs keyless
                              rule: "!has(self.trustedRootSecretRef) || has(self.keyless)"
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of http, github, gitlab, oci, git, helm, bucket, configMap and inline
                          rule: "[has(self.http), has(self.github), has(self.gitlab), has(self.oci), has(self.git), has(self.helm), has(self.bucket), has(self.configMap), has(self.inline)].exists_one(set, set)"
                        - message: "secretRef needs a remote source: remove it for configMap and inline"
                          rule: "!has(self.secretRef) || !(has(self.configMap) || has(self.inline))"
                        - message: verify needs checksums for an http, github or gitlab source, publicKeySecretRef or keyless for an OCI artifact or OCI chart, and publicKeySecretRef for git, which alone may have signed; other sources cannot be verified
                          rule: "!has(self.verify) || (has(self.git) || !has(self.verify.signed)) && (has(self.verify.checksums) ? has(self.http) || has(self.github) || has(self.gitlab) : has(self.git) ? has(self.verify.publicKeySecretRef) : (has(self.verify.publicKeySecretRef) || has(self.verify.keyless)) && (has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://')))"
                        - message: identity is for a bucket, an OCI artifact or an OCI chart, and replaces secretRef
                          rule: "!has(self.identity) || !has(self.secretRef) && (has(self.bucket) || has(self.oci) || has(self.helm) && self.helm.repository.startsWith('oci://'))"
                    required:
                    - glob
                    - source
                    type: object
                  list:
                    description: The entries themselves. An entry may have any fields.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 5000
                    type: array
                type: object
                x-kubernetes-validations:
                - message: set exactly one of list, clusters and folders
                  rule: "[has(self.list), has(self.clusters), has(self.folders)].filter(it, it).size() == 1"
              prune:
                description: What happens to a member whose entry is gone. By default, the member stays.
                nullable: true
                properties:
                  enabled:
                    description: |-
                      If true, Freshet deletes a member whose entry is gone. The member's `deletionPolicy` says
                      whether its objects go too. Defaults to false.
                    type: boolean
                  maxPercent:
                    description: |-
                      A percentage, from 0 to 100. If more than this share of the members would be deleted, the
                      deletions wait for `freshet approve --prune`. Defaults to 50.
                    format: uint8
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              rollout:
                description: The order in which a change reaches the members. By default, it reaches all at once.
                nullable: true
                properties:
                  waves:
                    description: A member belongs to the first wave that selects it. Members that no wave selects come last.
                    items:
                      description: Members that get a change together.
                      properties:
                        healthyFor:
                          description: |-
                            How long every member of this wave must be healthy without a break before the next wave
                            begins, such as 10m. By default, the next wave begins as soon as all are healthy.
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]{1,6}(ms|s|m|h|d))+$"
                          type: string
                        maxUnavailable:
                          description: |-
                            How many members may be changing or not ready at one time: a number, or a percentage such as
                            25%. A percentage is rounded down, but not below 1. By default, all change at once.
                          minimum: 1.0
                          nullable: true
                          pattern: "^[1-9][0-9]{0,3}%?$"
                          x-kubernetes-int-or-string: true
                        selector:
                          description: |-
                            Matches the fields of the entry, the labels of its cluster, and the labels of the member. A
                            wave with no selector has all the remaining members.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: Further requirements on the labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The name of the label.
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 50
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have these values.
                              type: object
                          type: object
                      type: object
                    maxItems: 20
                    type: array
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount that lists the clusters, or reads the credentials of `folders.source`.
                  Defaults to the `serviceAccountName` of the template, unless that has a placeholder.
                maxLength: 253
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              suspend:
                description: |-
                  If true, the set creates, changes and deletes no member, and promotes nothing. The members
                  still repair drift, and those of the first wave still follow their sources. Defaults to false.
                type: boolean
              template:
                description: The Component to make for each entry. `{{name}}` stands for the entry's field `name`.
                properties:
                  metadata:
                    default: {}
                    description: The name, the labels and the annotations of each member.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: The annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: The labels.
                        type: object
                      name:
                        description: The name. Defaults to the set's name, a dash, and `{{name}}`.
                        nullable: true
                        type: string
                      namespace:
                        description: If set, it must be the set's namespace.
                        nullable: true
                        type: string
                    type: object
                  spec:
                    description: The `spec` of each member. Freshet checks it after replacing the placeholders.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
            required:
            - forEach
            - template
            type: object
          status:
            description: How far the rollout has come. The status is written only when it changes.
            nullable: true
            properties:
              conditions:
                description: The conditions Ready and Pruned.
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
              heldPrune:
                description: Deletions of members that wait for approval. Approve them with `freshet approve --prune`.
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
              leftOver:
                description: The members whose entries are gone, and that were not deleted. Lists at most 200.
                items:
                  type: string
                type: array
              members:
                default: 0
                description: The number of entries.
                format: uint
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              summary:
                description: The set's state in one line, as `kubectl get componentsets` shows it.
                nullable: true
                type: string
              templates:
                description: |-
                  The templates that the waves last had. A member that joins a wave is made from that wave's
                  template.
                items:
                  description: A template that some members have.
                  properties:
                    id:
                      description: Identifies the template. The annotation freshet.dev/template of those members begins with it.
                      type: string
                    template:
                      description: The template.
                      properties:
                        metadata:
                          default: {}
                          description: The name, the labels and the annotations of each member.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: The annotations.
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              description: The labels.
                              type: object
                            name:
                              description: The name. Defaults to the set's name, a dash, and `{{name}}`.
                              nullable: true
                              type: string
                            namespace:
                              description: If set, it must be the set's namespace.
                              nullable: true
                              type: string
                          type: object
                        spec:
                          description: The `spec` of each member. Freshet checks it after replacing the placeholders.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - spec
                      type: object
                  required:
                  - id
                  - template
                  type: object
                type: array
              waves:
                description: The waves, in order. Each member has the number of its wave in the label freshet.dev/set-wave.
                items:
                  description: One wave.
                  properties:
                    members:
                      description: The number of members.
                      format: uint
                      minimum: 0.0
                      type: integer
                    message:
                      description: What the wave waits for, or why it has failed.
                      nullable: true
                      type: string
                    ready:
                      description: The number of members that are Ready, on any revision.
                      format: uint
                      minimum: 0.0
                      type: integer
                    state:
                      description: |-
                        `Waiting` for an earlier wave, `Progressing`, `Failed`, `Verifying` while `healthyFor` passes,
                        or `Done`.
                      type: string
                    until:
                      description: When `healthyFor` will have passed. Present only while the state is `Verifying`.
                      format: date-time
                      nullable: true
                      type: string
                    updated:
                      description: The number of members that have the newest template and content.
                      format: uint
                      minimum: 0.0
                      type: integer
                  required:
                  - members
                  - ready
                  - state
                  - updated
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ComponentSet
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, because it is the value of a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.freshet.dev
spec:
  group: freshet.dev
  names:
    categories:
    - freshet
    kind: Notifier
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Status
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Notifier reports changes in the state of its namespace's Components to a webhook, to Slack or Teams, or as commit statuses on GitHub or GitLab.
        properties:
          spec:
            description: |-
              Which changes to report, and to whom. Set exactly one of `webhook`, `slack`, `teams`, `github` and
              `gitlab`.
            properties:
              clusterName:
                description: |-
                  A name for this cluster, which each message and commit status shows. Set it if several clusters
                  report to one channel or repository.
                maxLength: 63
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              events:
                description: |-
                  The changes to report. Defaults to Failed and Recovered. For `github` and `gitlab`, the default
                  has Applied too.
                items:
                  description: A change in the state of a Component.
                  enum:
                  - Failed
                  - Recovered
                  - Applied
                  - Drifted
                  - AwaitingApproval
                  - Republished
                  type: string
                maxItems: 6
                minItems: 1
                type: array
              github:
                description: Sets commit statuses on GitHub.
                nullable: true
                properties:
                  repository:
                    description: The repository's path, such as acme/shop. Defaults to the path in each Component's Git URL.
                    maxLength: 255
                    nullable: true
                    pattern: "^[-._a-zA-Z0-9]+(/[-._a-zA-Z0-9]+)*$"
                    type: string
                  secretRef:
                    description: A Secret with the API token in `token`, and optionally a CA in `ca.crt`.
                    properties:
                      key:
                        description: |-
                          The key to read, if it has none of the usual names and is not the only key. It holds the URL if
                          the receiver has no other URL, and otherwise the token or the signing key.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
                          namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: |-
                      For a self-hosted server: the API URL of GitHub Enterprise, which ends in /api/v3, or the URL of
                      the GitLab instance. Defaults to github.com or gitlab.com.
                    maxLength: 2048
                    nullable: true
                    pattern: "^https?://[^/?#\\s]+[^#\\s]*$"
                    type: string
                required:
                - secretRef
                type: object
              gitlab:
                description: Sets commit statuses on GitLab.
                nullable: true
                properties:
                  repository:
                    description: The repository's path, such as acme/shop. Defaults to the path in each Component's Git URL.
                    maxLength: 255
                    nullable: true
                    pattern: "^[-._a-zA-Z0-9]+(/[-._a-zA-Z0-9]+)*$"
                    type: string
                  secretRef:
                    description: A Secret with the API token in `token`, and optionally a CA in `ca.crt`.
                    properties:
                      key:
                        description: |-
                          The key to read, if it has none of the usual names and is not the only key. It holds the URL if
                          the receiver has no other URL, and otherwise the token or the signing key.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
                          namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: |-
                      For a self-hosted server: the API URL of GitHub Enterprise, which ends in /api/v3, or the URL of
                      the GitLab instance. Defaults to github.com or gitlab.com.
                    maxLength: 2048
                    nullable: true
                    pattern: "^https?://[^/?#\\s]+[^#\\s]*$"
                    type: string
                required:
                - secretRef
                type: object
              selector:
                description: |-
                  The labels of the Components and ComponentSets to report on. Only those in the Notifier's
                  namespace count. By default, all of them are selected.
                nullable: true
                properties:
                  matchExpressions:
                    description: Further requirements on the labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The name of the label.
                          type: string
                        operator:
                          description: How the label is compared with `values`.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 50
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
              serviceAccountName:
                description: |-
                  The ServiceAccount that reads the receiver's Secret. Defaults to `default`, or in a trusted
                  namespace to the reconciler's own account.
                maxLength: 253
                nullable: true
                pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                type: string
              slack:
                description: Posts to an incoming webhook of Slack.
                nullable: true
                properties:
                  secretRef:
                    description: A Secret with the URL in `address`, a webhook's signing key in `token`, or a CA in `ca.crt`.
                    nullable: true
                    properties:
                      key:
                        description: |-
                          The key to read, if it has none of the usual names and is not the only key. It holds the URL if
                          the receiver has no other URL, and otherwise the token or the signing key.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
                          namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: The http or https URL. A URL of Slack or Teams is a credential, so put that in the Secret.
                    maxLength: 2048
                    nullable: true
                    pattern: "^https?://[^/?#\\s]+[^#\\s]*$"
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set url, or a secretRef that has the URL
                  rule: has(self.url) || has(self.secretRef)
              teams:
                description: Posts an Adaptive Card to a workflow of Microsoft Teams.
                nullable: true
                properties:
                  secretRef:
                    description: A Secret with the URL in `address`, a webhook's signing key in `token`, or a CA in `ca.crt`.
                    nullable: true
                    properties:
                      key:
                        description: |-
                          The key to read, if it has none of the usual names and is not the only key. It holds the URL if
                          the receiver has no other URL, and otherwise the token or the signing key.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
                          namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: The http or https URL. A URL of Slack or Teams is a credential, so put that in the Secret.
                    maxLength: 2048
                    nullable: true
                    pattern: "^https?://[^/?#\\s]+[^#\\s]*$"
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set url, or a secretRef that has the URL
                  rule: has(self.url) || has(self.secretRef)
              webhook:
                description: Posts JSON to any URL. If the Secret has a signing key, each request is signed.
                nullable: true
                properties:
                  secretRef:
                    description: A Secret with the URL in `address`, a webhook's signing key in `token`, or a CA in `ca.crt`.
                    nullable: true
                    properties:
                      key:
                        description: |-
                          The key to read, if it has none of the usual names and is not the only key. It holds the URL if
                          the receiver has no other URL, and otherwise the token or the signing key.
                        maxLength: 253
                        nullable: true
                        pattern: "^[-._a-zA-Z0-9]+$"
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        type: string
                      namespace:
                        description: |-
                          The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
                          namespace may name another namespace.
                        maxLength: 63
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: The http or https URL. A URL of Slack or Teams is a credential, so put that in the Secret.
                    maxLength: 2048
                    nullable: true
                    pattern: "^https?://[^/?#\\s]+[^#\\s]*$"
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set url, or a secretRef that has the URL
                  rule: has(self.url) || has(self.secretRef)
            type: object
            x-kubernetes-validations:
            - message: set exactly one of webhook, slack, teams, github and gitlab
              rule: "[has(self.webhook), has(self.slack), has(self.teams), has(self.github), has(self.gitlab)].filter(it, it).size() == 1"
            - message: a commit status cannot show the events Drifted and Republished
              rule: "!(has(self.github) || has(self.gitlab)) || !has(self.events) || !self.events.exists(it, it in ['Drifted', 'Republished'])"
          status:
            description: Whether messages reach the receiver. Absent until the Notifier's namespace has a Component or a ComponentSet.
            nullable: true
            properties:
              conditions:
                description: The condition Ready.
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
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              shards:
                description: One entry for each shard that has Components in the Notifier's namespace.
                items:
                  description: What the reconciler of one shard has reported, and has yet to report.
                  properties:
                    dropped:
                      default: 0
                      description: The number of changes that were given up, because too many waited or the receiver rejected them.
                      format: uint
                      minimum: 0.0
                      type: integer
                    message:
                      description: The details of `reason`.
                      type: string
                    name:
                      description: The namespace and the name of the shard's Lease.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this entry describes. Ready counts only current entries.
                      format: int64
                      type: integer
                    pending:
                      default: 0
                      description: The number of changes that wait to be sent.
                      format: uint
                      minimum: 0.0
                      type: integer
                    reason:
                      description: "`Ready`, or why this shard cannot deliver."
                      type: string
                    state:
                      description: What the receiver was told, and the changes that wait, in a compressed internal format.
                      type: string
                  required:
                  - message
                  - name
                  - observedGeneration
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
