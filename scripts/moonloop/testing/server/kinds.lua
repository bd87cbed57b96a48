-- What the in-memory server knows about kinds: their scope, and how their lists merge.
local builtin = require("moonloop.internal.builtin_kinds")
local set = require("moonloop.internal.tables").word_set

local M = {}

---How a value merges. A list that is neither keyed nor a set is replaced whole.
---@class ml.testing.Shape
---@field fields? table<string, ml.testing.Shape>
---@field keys? string[] a list whose items are told apart by these fields
---@field item? ml.testing.Shape
---@field set? boolean a list of scalars, each with its own owners
---@field atomic? boolean a map that is replaced whole

---@type ml.testing.Shape
M.ANY = {}

local ATOMIC = { atomic = true }

local function map(fields)
  return { fields = fields }
end

local function keyed(keys, item)
  return { keys = keys, item = item or M.ANY }
end

local by_name = keyed({ "name" })
local conditions = keyed({ "type" })
local metadata = map({ finalizers = { set = true }, ownerReferences = keyed({ "uid" }, ATOMIC) })
local container = map({
  env = by_name,
  ports = keyed({ "containerPort", "protocol" }),
  volumeMounts = keyed({ "mountPath" }),
})
local containers = keyed({ "name" }, container)
local pod_spec = map({
  containers = containers,
  initContainers = containers,
  imagePullSecrets = keyed({ "name" }, ATOMIC),
  nodeSelector = ATOMIC,
  volumes = by_name,
})
local workload_spec = map({ selector = ATOMIC, template = map({ metadata = metadata, spec = pod_spec }) })

local SPECS = {
  Pod = pod_spec,
  Service = map({ ports = keyed({ "port", "protocol" }), selector = ATOMIC }),
  ["apps/DaemonSet"] = workload_spec,
  ["apps/Deployment"] = workload_spec,
  ["apps/ReplicaSet"] = workload_spec,
  ["apps/StatefulSet"] = workload_spec,
  ["batch/CronJob"] = map({ jobTemplate = map({ spec = workload_spec }) }),
  ["batch/Job"] = workload_spec,
}

local WITHOUT_STATUS = set([[
  ConfigMap Endpoints Event Secret ServiceAccount coordination.k8s.io/Lease discovery.k8s.io/EndpointSlice
  networking.k8s.io/IngressClass networking.k8s.io/NetworkPolicy storage.k8s.io/StorageClass
  rbac.authorization.k8s.io/ClusterRole rbac.authorization.k8s.io/ClusterRoleBinding
  rbac.authorization.k8s.io/Role rbac.authorization.k8s.io/RoleBinding
]])

local GROUPS_WITHOUT_GENERATION = set("coordination.k8s.io rbac.authorization.k8s.io storage.k8s.io")

---@class ml.testing.Kind
---@field id string the same for every version: "Secret", "apps/Deployment"
---@field api_version string
---@field name string
---@field built_in boolean
---@field namespaced boolean? nil for a custom kind whose scope is unknown
---@field has_status boolean
---@field has_generation boolean
---@field shape ml.testing.Shape

---@type table<string, ml.testing.Kind>
local known = {}

---@param kind ml.Kind
---@return ml.testing.Kind
function M.of(kind)
  if known[kind] then
    return known[kind]
  end
  local api_version, name = tostring(kind):match("^(.+)/(%u%w*)$")
  if not api_version then
    error(('%s is not a kind: write it as "v1/Secret" or "apps/v1/Deployment"'):format(tostring(kind)), 0)
  end
  local group = api_version:match("^(.+)/")
  local id = group and group .. "/" .. name or name
  local built_in = builtin.has_group(group or "")
  local namespaced
  if built_in or id == "gateway.networking.k8s.io/GatewayClass" then
    namespaced = built_in and not builtin.is_cluster_wide(group or "", name)
  end
  known[kind] = {
    id = id,
    api_version = api_version,
    name = name,
    built_in = built_in,
    namespaced = namespaced,
    has_status = not WITHOUT_STATUS[id],
    has_generation = id == "Pod" or (group ~= nil and not GROUPS_WITHOUT_GENERATION[group]),
    shape = map({ metadata = metadata, spec = SPECS[id], status = map({ conditions = conditions }) }),
  }
  return known[kind]
end

---The shape of a map's field.
---@param shape ml.testing.Shape
---@param name string
---@return ml.testing.Shape
function M.field(shape, name)
  return shape.fields and shape.fields[name] or M.ANY
end

return M
