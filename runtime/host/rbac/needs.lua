-- The rights that declarations need, and those that the flags of `run` do.
local records = require("host.configmap.records")

local M = {}

---Every role has `get`: conflicts, metadata caches and ctx:fetch all read from the server.
local WRITES = { owns = "create patch delete", writes = "patch delete" }

---@param rights host.Rights
---@param namespaces? string[]
local function add_events(rights, namespaces)
  rights:grant({
    group = "",
    resource = "events",
    verbs = "create patch",
    namespaces = namespaces,
    optional = true,
  })
end

---@param entry ml.internal.Entry
---@param grant fun(verbs: string, subresource?: string)
local function add_writes(entry, grant)
  grant(not entry.only and WRITES[entry.role] or "")
  for _, write in ipairs(entry.only or {}) do
    if write == "patch" or write == "delete" then
      grant(write)
    else
      grant("patch", write)
    end
  end
  grant(entry.finalizers and "patch" or "")
  grant(entry.status and "patch" or "", "status")
end

---@param rights host.Rights
---@param entries ml.internal.Entry[] those of one controller
---@param resources host.Resources
---@param dry_run? boolean nothing is written
function M.add_controller(rights, entries, resources, dry_run)
  local has_children, only_reads = false, true
  for _, entry in ipairs(entries) do
    has_children, only_reads = has_children or entry.role == "owns", only_reads and entry.role == "reads"
  end
  for _, entry in ipairs(entries) do
    local resource = resources[entry.kind]
    local namespaces = not resource.cluster_wide and entry.namespaces or nil
    local function grant(verbs, subresource, optional)
      rights:grant({
        group = resource.group,
        resource = resource.plural .. (subresource and "/" .. subresource or ""),
        verbs = verbs,
        namespaces = namespaces,
        names = entry.names,
        optional = optional,
      })
    end
    grant(entry.cache and "get list watch" or entry.role == "writes" and "get" or "get list")
    if not dry_run then
      add_writes(entry, grant)
      -- Some clusters demand this of whoever sets blockOwnerDeletion.
      grant(has_children and entry.owner and "update" or "", "finalizers", true)
      if entry.role ~= "reads" or only_reads then
        add_events(rights, resource.cluster_wide and { "default" } or namespaces)
      end
    end
  end
end

---@param rights host.Rights
---@param namespace? string nil for any
---@param name string
function M.add_lease(rights, namespace, name)
  rights:grant({
    group = "coordination.k8s.io",
    resource = "leases",
    verbs = "get list watch create update",
    namespaces = namespace and { namespace },
    names = { name },
  })
end

---@param rights host.Rights
---@param place { namespace: string, name: string } of the scripts' ConfigMap
---@param dry_run? boolean nothing is saved
function M.add_configmap(rights, place, dry_run)
  local function grant(verbs, suffixes)
    for _, suffix in ipairs(suffixes) do
      rights:grant({
        group = "",
        resource = "configmaps",
        verbs = verbs,
        namespaces = { place.namespace },
        names = { place.name .. suffix },
      })
    end
  end
  local records_kept = { records.STATUS, unpack(records.slots()) }
  grant("get list watch", dry_run and { "" } or { "", records.STATUS, records.PROPOSAL })
  grant(dry_run and "get" or "get create update", records_kept)
  if not dry_run then
    add_events(rights, { place.namespace })
  end
end

return M
