apiVersion: v1
kind: Secret
metadata: {name: existing, namespace: compare}
stringData: {token: from-the-cluster}
