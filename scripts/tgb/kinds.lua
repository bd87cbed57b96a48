-- The kinds that the controller works with, and what it keeps of each.
local M = {
  BINDING = "elbv2.k8s.aws/v1beta1/TargetGroupBinding",
  CONFIG_MAP = "v1/ConfigMap",
  NODE = "v1/Node",
  POD = "v1/Pod",
  SERVICE = "v1/Service",
  SLICE = "discovery.k8s.io/v1/EndpointSlice",
}

---@param settings table
---@return string[]
function M.namespaces(settings)
  local namespace = settings["watch-namespace"]
  return { namespace ~= "" and namespace or nil }
end

---@param settings table
---@return ml.Watch[]
function M.reads(settings)
  local namespaces = M.namespaces(settings)
  return {
    {
      kind = M.SERVICE,
      namespaces = namespaces,
      fields = { "spec.type", "spec.ports[].name", "spec.ports[].port", "spec.ports[].nodePort" },
    },
    {
      kind = M.SLICE,
      namespaces = namespaces,
      indexes = { service = 'metadata.labels["kubernetes.io/service-name"]' },
      fields = {
        'metadata.labels["kubernetes.io/service-name"]',
        "addressType",
        "ports[].name",
        "ports[].port",
        "endpoints[].addresses",
        "endpoints[].conditions.ready",
        "endpoints[].conditions.terminating",
        "endpoints[].targetRef.kind",
        "endpoints[].targetRef.name",
        "endpoints[].targetRef.namespace",
      },
    },
    {
      kind = M.POD,
      namespaces = namespaces,
      indexes = { gate = "spec.readinessGates[].conditionType" },
      fields = {
        "metadata.creationTimestamp",
        'metadata.annotations["vpc.amazonaws.com/pod-eni"]',
        "spec.nodeName",
        "spec.readinessGates",
        "spec.containers[].ports[].name",
        "spec.containers[].ports[].containerPort",
        "spec.initContainers[].ports[].name",
        "spec.initContainers[].ports[].containerPort",
        "status.podIP",
        "status.conditions[].type",
        "status.conditions[].status",
        "status.conditions[].reason",
        "status.conditions[].message",
      },
    },
    {
      kind = M.NODE,
      fields = {
        "metadata.creationTimestamp",
        "metadata.labels",
        "spec.providerID",
        "spec.taints[].key",
        "spec.taints[].effect",
        "status.conditions[].type",
        "status.conditions[].status",
      },
    },
  }
end

---@param settings table
---@return ml.Watch[]
function M.writes(settings)
  local namespaces = M.namespaces(settings)
  return {
    { kind = M.BINDING, namespaces = namespaces, only = { "patch" } },
    { kind = M.POD, namespaces = namespaces, only = { "status" } },
  }
end

---Only multi-cluster bindings have a ConfigMap, which is no reason to watch them all.
---@param settings table
---@return ml.Watch[]
function M.owns(settings)
  return { { kind = M.CONFIG_MAP, namespaces = M.namespaces(settings), cache = false } }
end

return M
