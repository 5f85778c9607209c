# A small Cluster API provider. The tests put a name of their own in place of SELF.
apiVersion: v1
kind: Namespace
metadata: {name: SELF}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: SELF}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
---
apiVersion: v1
kind: Secret
metadata: {name: credentials, namespace: SELF}
stringData:
  key: ${CLOUD_KEY:=none}
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: SELF}
spec: {ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: capx-controller-manager, namespace: SELF}
spec:
  selector: {matchLabels: {app: capx}}
  template:
    metadata: {labels: {app: capx}}
    spec:
      tolerations: [{key: theirs}]
      containers:
      - {name: proxy, image: registry.test/capx/proxy:v1}
      - name: manager
        image: registry.test/capx/controller:v1
        args: [--leader-elect, "--feature-gates=Pool=${POOL:=false},Gc=true", --v=0]
        env: [{name: A, value: theirs}, {name: B, value: theirs}]
        livenessProbe: {httpGet: {path: /healthz, port: 9440}}
