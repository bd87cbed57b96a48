# The controllers to run: ingress, gateway-status, tgb, export, or your own from `scripts`. At least one.
controllers: []

# Each controller's name, then its settings. Pass secret ones by `env` or `envFrom`.
settings: {}
#  export:
#    cluster-id: east

# The scripts' ConfigMap: each module's name with .lua, then its text.
scripts: {}
#  ingress.hooks.lua: |
#    return {}

image:
  repository: moonloop
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
resources:
  requests: {cpu: 20m, memory: 32Mi}
  limits: {memory: 256Mi}

# Runs export on every node, where it registers services with that node's Consul agent.
exportDaemonSet:
  enabled: false
  tolerations: []
  nodeSelector: {}

rbac:
  create: true
  # ClusterRole rules for your own controllers and hooks, as `moonloop rbac` prints them.
  extraRules: []

serviceAccount:
  annotations: {}

port: 8080 # of /healthz, /readyz and /metrics
extraArgs: []
env: []
envFrom: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
# These three are the Deployment's.
nodeSelector: {}
tolerations: []
affinity: {}
