# Installs the Cluster API provider for AWS. The provider needs cert-manager, and a Secret named aws
# with the key AWS_B64ENCODED_CREDENTIALS. Replace the image mirror with your own, or remove
# `images`.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: infrastructure-aws
  namespace: freshet-system
spec:
  source:
    github:
      repository: kubernetes-sigs/cluster-api-provider-aws
      version: v2.8.0
    interval: 10m
  clusterAPI:
    type: Infrastructure
    name: aws
    manager:
      featureGates: {MachinePool: true}
  variables:
    from:
      - secretRef: {name: aws}
  images:
    - {from: registry.k8s.io/, to: mirror.example.com/}
