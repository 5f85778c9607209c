
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata:
  finalizers:
  - provider.cluster.x-k8s.io
  labels:
    world: world-2
  name: x
  namespace: capx-world-2
spec:
  configSecret:
    name: values
  deployment:
    containers:
    - args:
        "--a": "1"
        "--b": "2"
        "--c": "3"
      name: manager
  fetchConfig:
    url: http://127.0.0.1:21053/team/app/releases/latest/infrastructure-components.yaml
  manager:
    featureGates:
      Pool: true
    verbosity: 1
  manifestPatches:
  - "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {tolerations: [{key: ours}]}}}}"
  version: v1.1.0

---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata:
  finalizers:
  - provider.cluster.x-k8s.io
  labels:
    world: world-2
  name: x
  namespace: capx-world-2
spec:
  configSecret:
    name: values
  deployment:
    containers:
    - args:
        "--a": "1"
        "--b": "2"
        "--c": "3"
      name: manager
  fetchConfig:
    url: http://127.0.0.1:21053/team/app/releases/latest/infrastructure-components.yaml
  manager:
    featureGates:
      Pool: true
    verbosity: 1
  manifestPatches:
  - "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {tolerations: [{key: ours}]}}}}"
  version: v1.1.0
