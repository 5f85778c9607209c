# Two of each service, on different nodes where there are several:
#
#   helm upgrade --install freshet ./deploy/helm/freshet -f ./deploy/helm/freshet/values-ha.yaml
#
# The chart's Redis stays one pod. While it is away, drift is repaired and new content waits. To have
# that fail over too, name your own:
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
