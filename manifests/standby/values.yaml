# Begin from values-simulation.yaml or values-sgx.yaml. docs/kubernetes.md is the guide.

# `simulation` or `sgx`, as the keys were made.
mode: ""
# Users are reached at USER.DOMAIN. It must be the policy's.
domain: ""
# The application's name in the policy and in the store.
app: meter
# The target `standby` of images/builder.Containerfile, or built from images/Containerfile.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
# The Secret with `token` and the files of `trust/`, and in simulation mode `quoter`.
keysSecret: standby-keys
logLevel: info
# Listen on IPv6 too, for Pods whose first address is an IPv6 one.
ipv6: false
# With `DoNotSchedule`, a Pod waits rather than leave its kind uneven over the nodes.
spread: ScheduleAnyway
# For every Pod.
podAnnotations: {}

# An upgrade that changes one of these is refused, unless its new place is named here. The refusal says how.
confirm:
  store: ""
  app: ""
  authority: ""
  domain: ""

service:
  type: LoadBalancer
  port: 443
  annotations: {}
  # `Local` keeps clients' addresses, which the routers' fairness rests on.
  externalTrafficPolicy: Local
  # Or the networks of balancers that send the PROXY protocol.
  trustedProxies: []

router:
  replicas: 2
  # How long a terminating router goes on accepting. It must outlast the balancer's health checks.
  deregisterSeconds: 15
  # How long its open connections then get.
  drainSeconds: 30
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []
  extraArgs: []

wrapper:
  # The fewest ready instances, and the most instances, in each Pod.
  standby: 2
  max: 64
  # The node's disk that each Pod's instances may use for large sorts and VACUUM.
  scratchGiB: 16
  # How long a terminating wrapper's sessions get. Those that are left log in again elsewhere.
  drainSeconds: 300
  # Swap these if the nodes have no room for another Pod.
  maxSurge: 1
  maxUnavailable: 0
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  extraArgs: []
  # Such as the role that gives access to S3.
  serviceAccountAnnotations: {}

autoscaling:
  # `scaler` runs `standby scaler`. `external` leaves the replicas to an HPA or KEDA. `fixed` keeps minReplicas.
  mode: scaler
  minReplicas: 2
  maxReplicas: 10
  # The share of the pools' places that may be busy before a wrapper is added.
  targetPercent: 70
  # How long demand must stay low before one is removed.
  windowSeconds: 300
  intervalSeconds: 5

scaler:
  # A role cannot limit a patch to one annotation, so a ValidatingAdmissionPolicy does. It is the
  # chart's only object outside the namespace: turn it off if you may not make one.
  admissionPolicy: true
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector: {}
  tolerations: []

store:
  # Used unless s3.url is set. A claim that the chart makes outlives the release.
  volume:
    existingClaim: ""
    storageClass: ""
    size: 10Gi
    # `ReadWriteOnce` keeps all wrappers on one node.
    accessMode: ReadWriteMany
  s3:
    # s3://BUCKET/PREFIX
    url: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    credentialsSecret: ""
    # Such as AWS_REGION and AWS_ENDPOINT_URL.
    env: {}

# Choose one of group.members, addresses and inCluster.
authority:
  # Run it here as a group of enclaves, which needs no trusted machine. See docs/group.md.
  group:
    # 3 or 5, each on a node of its own. It must be what `standby group provision` was given.
    members: 0
    # On SGX, the target `sgx` of images/builder.Containerfile, built with APP=--member. In simulation, empty means `image`.
    image: ""
    # The size of a member's enclave, which its build prints.
    enclaveMiB: 256
    # How long a terminating member may stay while the others are no majority without it.
    graceSeconds: 86400
    # A claim for each member's encrypted checkpoint. It needs twice the size of the records.
    checkpoints:
      storageClass: ""
      size: 1Gi
  # Or HOST:PORT of each replica of an authority outside the cluster.
  addresses: []
  # Or run it here with no enclave. Whoever controls the cluster then controls it.
  inCluster: false
  # Its own image, so that a change of `image` leaves it running. Empty means `image`.
  image: ""
  # The Secret with the files of `authority/`.
  secret: standby-authority
  # More than one needs etcd.
  replicas: 1
  # For its SQLite file, without etcd.
  volume:
    existingClaim: ""
    storageClass: ""
    size: 1Gi
  etcd:
    # https://HOST:PORT of each member.
    endpoints: []
    # A Secret with ca.crt, tls.crt and tls.key.
    secret: ""
    prefix: /standby
  # On SGX, the caching service that has Intel's collateral, and a ConfigMap whose ca.crt is its own
  # certificate or its root, if that is private.
  pccs:
    url: ""
    caConfigMap: ""
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []
  extraArgs: []

sgx:
  # The target `sgx` of images/builder.Containerfile.
  image: ""
  # The enclave's size, which its build prints. A Pod asks for this much EPC, times wrapper.max.
  # 0 means the application's default: 128 for sql, and 64 for any other.
  enclaveMiB: 0
  # Where each node's AESM service has its socket.
  aesmDirectory: /var/run/aesmd
  # The number of the nodes' group `sgx`, which by default alone may open /dev/sgx_enclave.
  groups: []

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the admin ports, such as Prometheus.
  adminFrom: []
  # Those, beside the wrappers, that may reach an authority in the cluster.
  authorityFrom: []

# A scrape must carry the token, and come from networkPolicy.adminFrom.
monitoring:
  # prometheus.io/scrape and its kin, on the Pods.
  scrapeAnnotations: false
  # These two need the Prometheus operator.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's sidecar finds.
  dashboard: false
  # For those three objects, such as the label that your Prometheus selects by.
  labels: {}
