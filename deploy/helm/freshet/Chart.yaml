apiVersion: v2
name: freshet
description: Keeps a Kubernetes cluster equal to what a remote source says now
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, delivery]
annotations:
  artifacthub.io/license: Apache-2.0
