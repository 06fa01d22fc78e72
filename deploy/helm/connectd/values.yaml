# docs/kubernetes.md explains these values. values.schema.json refuses any other key.

# The images that deploy/images builds: REGISTRY/connectd, REGISTRY/connectd-engine and REGISTRY/connect-orchestrator.
images:
  registry: localhost
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

orchestrator:
  # false: the pools work for the orchestrator at `url`.
  enabled: true
  # Where workers reach it. By default, at its Service.
  url: ""
  # More than one needs `settings.database`, `settings.s3`, and no `storage`.
  replicas: 1
  # The keys of orchestrator.toml, but for `tls` and `pools`.
  settings:
    # Workers take a while to start, and then the runs that have waited go on.
    device_wait: 5m
    continue_when_device_returns: true
  # Secrets whose keys become files in `secrets/`, for such settings as `password_file: secrets/database-password`.
  secrets: []
  # For SQLite, logs and artefacts. `helm uninstall` leaves it.
  storage:
    enabled: true
    size: 20Gi
    className: ""
  # Moves the data in `storage` to `settings.database` and `settings.s3`, before the server starts.
  migrate: false
  # A Secret with the admin's token as `token`. The chart makes one by default.
  adminTokenSecret: ""
  # A Secret with `tls.crt` and `tls.key`. The chart makes one by default.
  tlsSecret: ""
  # A Secret with `ca.crt`, if `tlsSecret` or `url` has a private authority. Both namespaces need it.
  caSecret: ""
  ingress:
    enabled: false
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}
  # Only for a role that opens the bucket. Its own token is not mounted.
  serviceAccountName: ""
  env: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The workers' namespace, which must exist and allow privileged pods. The release's own by default.
workerNamespace: ""

# Each pool has the keys of `poolDefaults`. Tables are merged, and a list replaces the default one.
#
#   pools:
#     default:
#       policy:
#         repositories: ["https://git.example.com/acme/*"]
pools: {}

poolDefaults:
  replicas: 1
  # For phases that set `labels`.
  labels: []
  # The keys of policy.toml.
  policy:
    images: [localhost/connectd-base]
    models: ["*/*"]
    tools: [read, search, edit, shell]
  # More files beside the policy, by name: other teams' policies, or those of `home_files`.
  policyFiles: {}
  # A ConfigMap of your own with policy files, in place of `policy` and `policyFiles`.
  policyConfigMap: ""
  # The keys of connectd.toml, but for `state_dir`, `policy`, `monitor` and `pairing`.
  settings:
    concurrency: 4
  # Secrets whose keys become files in `secrets/`, for such settings as `key_file: secrets/main.key`.
  secrets: []
  # A Secret with the pool's pairing token as `token`. The chart makes one by default.
  tokenSecret: ""
  # For each pod's cache, images and undelivered results. It must hold `settings.cache_size` and the images.
  storage:
    size: 50Gi
    className: ""
  # How long a pod that is ended may finish its attempts. Keep it above the policy's `limits.timeout`.
  drainSeconds: 7200
  autoscaling:
    enabled: false
    # hpa reads connect_pool_demand through a metrics adapter. keda asks Prometheus, and can scale to 0.
    kind: hpa
    minReplicas: 1
    maxReplicas: 10
    scaleDownAfterSeconds: 300
    prometheusUrl: ""
  daemon:
    env: []
    resources:
      requests: {cpu: 100m, memory: 256Mi}
  # The engine's container is PRIVILEGED: whoever controls it or the daemon is root on the node.
  # Give workers nodes of their own, with `nodeSelector` and `tolerations`.
  engine:
    # More arguments for dockerd, such as --registry-mirror=URL.
    args: []
    env: []
    # Phases count here.
    resources:
      requests: {cpu: "1", memory: 2Gi}
  # More volumes, such as one with a harness's `folder`. Both containers get each mount.
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

monitoring:
  # These two need the Prometheus Operator. Without it, the pods' prometheus.io annotations lead to their metrics.
  podMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # For those three, such as the `release` by which your Prometheus selects.
  labels: {}
