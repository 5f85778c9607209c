# Runs two pods of each service, on different nodes if the cluster has several:
#
#   helm upgrade --install freshet ./deploy/helm/freshet -f ./deploy/helm/freshet/values-ha.yaml
#
# The chart's Redis stays one pod. While Redis is down, Freshet still repairs drift, but applies no
# new content. To make Redis highly available too, use your own Redis:
#
#   redis:
#     existingSecret: redis-password
#     external:
#       url: rediss+sentinel://sentinel-0,sentinel-1,sentinel-2/main

cache:
  replicas: 2
fetcher:
  replicas: 2
reconciler:
  replicas: 2
