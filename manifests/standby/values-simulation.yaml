# Any cluster with a default storage class. No hardware protects the instances.
mode: simulation
domain: meters.localhost

service:
  type: ClusterIP

router:
  deregisterSeconds: 5
  resources:
    requests: {cpu: 50m, memory: 32Mi}

wrapper:
  max: 16
  drainSeconds: 30
  resources:
    requests: {cpu: 100m, memory: 128Mi}

store:
  volume:
    size: 1Gi
    # Every storage class offers this, but it keeps the wrappers on one node.
    accessMode: ReadWriteOnce

authority:
  inCluster: true
