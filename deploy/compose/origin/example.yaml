# Edit this file while `docker compose up` runs, and the cluster follows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  greeting: Hello, world
