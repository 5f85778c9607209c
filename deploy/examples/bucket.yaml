# Delivers a folder of an S3 bucket, with the IAM role of a ServiceAccount.
apiVersion: freshet.dev/v1alpha1
kind: Component
metadata:
  name: bucket
  namespace: freshet-system
spec:
  source:
    bucket:
      url: s3://example-manifests/shop
      region: eu-west-1
    identity:
      provider: aws
      serviceAccountName: puller
  targetNamespace: default
