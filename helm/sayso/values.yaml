# With no values: one node, with SQLite on a volume.
# With postgres.existingSecret and redis.existingSecret: several nodes.

# Build the Dockerfile, push it where your cluster can pull it, and name it here.
image:
  repository: sayso
  tag: "" # by default the chart's appVersion
  digest: "" # sha256:…, in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Of the objects. By default the release's name, with -sayso unless it has that word.
fullnameOverride: ""

# By default 1, or 3 with PostgreSQL and Redis.
replicaCount: null

# A Secret with a postgres://… URL, in place of SQLite.
postgres:
  existingSecret: ""
  key: url

# A Secret with a redis://… or rediss://… URL, through which nodes on PostgreSQL share the tenants.
redis:
  existingSecret: ""
  key: url

# By default the chart makes a Secret, once. Name your own if a tool renders the chart without the cluster.
masterKey:
  existingSecret: ""
  key: master-key

# SQLite's volume. It outlives the release, and must be a disk: SQLite is not safe on a network file system.
persistence:
  size: 10Gi
  storageClass: "" # by default the cluster's
  existingClaim: ""

# TLS for callers and between nodes, from a kubernetes.io/tls Secret. Without it the pods serve plaintext.
tls:
  existingSecret: ""
  caKey: ca.crt # the issuer's certificate in that Secret; "" if the system trusts the issuer
  serverName: "" # a name in the certificate; by default SERVICE.NAMESPACE.svc

# Of the pods' first address: IPv4 or IPv6.
ipFamily: IPv4

# How long a stopping node is not ready but still serves, so that Services and proxies can drop it.
drainDelaySeconds: 5

log:
  filter: warn,sayso=info
  format: json # or text

# An OTLP/gRPC collector for traces, metrics and logs, such as http://collector:4317.
otlpEndpoint: ""

# Private or plain-HTTP hosts, as HOST or HOST:PORT, that tenants may name as a destination.
allowDestinations: []

# Any other SAYSO_… or OTEL_… variable, and the files that it names, as in a pod's spec.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

service:
  type: ClusterIP
  port: 7420
  annotations: {}

# The controller must speak HTTP/2 to the pods, which most take from an annotation.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: "" # by default the controller's own certificate
  annotations: {}

networkPolicy:
  enabled: false
  # Who may connect, besides the other nodes. List your agents, ingress controller and Prometheus.
  from:
    - podSelector: {}
  # If there are any rules, the pods reach only these, DNS and each other.
  egress: []

# The next two need PostgreSQL and Redis.
autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The next two need the Prometheus Operator. Their labels are what your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  disabled: [] # names of alerts

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# By default several nodes prefer different hosts and zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
serviceAccountName: ""
podAnnotations: {}
podLabels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise each mount would open the saved keys to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
