apiVersion: v2
name: freshet
description: Delivers manifests and Helm charts to Kubernetes, and keeps the cluster in sync with their source
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, delivery]
annotations:
  artifacthub.io/license: Apache-2.0
