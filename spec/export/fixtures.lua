-- Services and Nodes for the specs of export.

local M = {}

local PREFIX = "kube-service-exporter.github.com/"

local function prefixed(annotations)
  local all = {}
  for name, value in pairs(annotations) do
    all[PREFIX .. name] = value or nil
  end
  return next(all) and all or nil
end

---An exported NodePort Service. Annotations go without their prefix; `exported = false` leaves that out.
function M.service(name, node_port, annotations, options)
  annotations, options = annotations or {}, options or {}
  if annotations.exported == nil then
    annotations.exported = "true"
  end
  return {
    apiVersion = "v1",
    kind = "Service",
    metadata = {
      name = name,
      namespace = options.namespace or "shop",
      labels = options.labels,
      annotations = prefixed(annotations),
    },
    spec = {
      type = options.type or "NodePort",
      ports = options.ports or { { name = "http", port = 80, nodePort = node_port } },
    },
  }
end

---A ready Node, unless `options` has another `ready` status, or false for none.
function M.node(name, address, options)
  options = options or {}
  local ready = { type = "Ready", status = options.ready or "True", lastTransitionTime = options.since }
  return {
    apiVersion = "v1",
    kind = "Node",
    metadata = {
      name = name,
      labels = options.labels,
      annotations = prefixed({ ["pretend-ready-until"] = options.pretend }),
    },
    spec = { unschedulable = options.cordoned },
    status = {
      addresses = { { type = "Hostname", address = name }, { type = "InternalIP", address = address } },
      conditions = options.ready ~= false and { { type = "DiskPressure", status = "False" }, ready } or nil,
    },
  }
end

---The key of an entry of cluster "east".
function M.key(middle)
  return ("kube-service-exporter/services/%s/clusters/east"):format(middle)
end

M.NODES_KEY = "kube-service-exporter/nodes/east"
M.LOCK_KEY = "kube-service-exporter/leadership/east-leader"

return M
