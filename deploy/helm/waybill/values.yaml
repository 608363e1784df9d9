# docs/kubernetes.md has examples.

image:
  # Where you have pushed the image.
  repository: waybill
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs etcd. Three outlast the loss of any one.
replicas: 1

etcd:
  # The members' URLs. With any, the nodes form a cluster.
  endpoints: []
  # The cluster's name in etcd; by default NAMESPACE.NAME.
  cluster: ""
  # For https: a Secret with ca.crt, and one with a client's tls.crt and tls.key.
  caSecret: ""
  clientCertSecret: ""
  # A login, and a Secret with its `password`.
  user: ""
  passwordSecret: ""

auth:
  # The first administrator. It is made once, with the data.
  adminUser: admin
  # A Secret with `admin-password` and, for a cluster, `peer-secret`. By default the chart makes one.
  existingSecret: ""

tls:
  # A Secret with tls.crt and tls.key. With it, the Service offers only TLS.
  secret: ""

# The broker's own settings, such as `consumer-timeout: 1h`.
settings: {}

# Each node's volume. A StatefulSet cannot change these later.
persistence:
  size: 10Gi
  # By default the default class.
  storageClass: ""

service:
  type: ClusterIP
  annotations: {}

# "[::]" where pods have IPv6 addresses.
listenAddress: 0.0.0.0

# For the Prometheus Operator. The labels are those by which your Prometheus selects monitors.
podMonitor:
  enabled: false
  labels: {}

# The broker blocks publishers at 60% of the memory limit.
resources:
  requests:
    cpu: 250m
    memory: 1Gi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  fsGroup: 101
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# By default, nodes prefer different machines.
affinity: {}
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
