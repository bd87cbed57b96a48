-- The ConfigMap in which a multi-cluster binding records which of the group's targets are its own.
local moonloop = require("moonloop")
local kinds = require("tgb.kinds")

local M = {}

---@param binding ml.Object
---@return ml.Metadata
local function metadata(binding)
  return { namespace = binding.metadata.namespace, name = "aws-lbc-targets-" .. binding.metadata.name }
end

---@async
---@param ctx ml.Context
---@param binding ml.Object
---@return ml.Object?
local function config_map(ctx, binding)
  local meta = metadata(binding)
  return ctx:get(kinds.CONFIG_MAP, meta.namespace, meta.name)
end

---The identities that the binding has recorded, or nil if it has no ConfigMap.
---@async
---@param ctx ml.Context
---@param binding ml.Object
---@return table<string, boolean>?
local function read(ctx, binding)
  local found = config_map(ctx, binding)
  if not found then
    return nil
  end
  local identities = {}
  for identity in (found.data and found.data.targets or ""):gmatch("[^,%s]+") do
    identities[identity] = true
  end
  return identities
end

---What the binding may deregister: what it recorded, unless another binding here has it too.
---@async
---@param ctx ml.Context
---@param resolved tgb.Resolved
---@return table<string, boolean>? removable nil for a binding that has the group to itself
---@return table<string, boolean>? recorded
function M.removable(ctx, resolved)
  if not resolved.spec.multiClusterTargetGroup then
    return nil
  end
  local recorded = read(ctx, resolved.binding)
  local removable = moonloop.copy(recorded or {})
  for _, other in ipairs(resolved.sharers) do
    for identity in pairs(read(ctx, other) or {}) do
      removable[identity] = nil
    end
  end
  return removable, recorded
end

---@param recorded table<string, boolean>?
---@param wanted table<string, any> by identity
---@return boolean
function M.differs(recorded, wanted)
  local identities = {}
  for identity in pairs(wanted) do
    identities[identity] = true
  end
  return not moonloop.equal(recorded, identities)
end

---@async
---@param ctx ml.Context
---@param binding ml.Object
---@param wanted table<string, any> by identity
function M.write(ctx, binding, wanted)
  local identities = {}
  for identity in moonloop.sorted_pairs(wanted) do
    identities[#identities + 1] = identity
  end
  ctx:apply({
    apiVersion = "v1",
    kind = "ConfigMap",
    metadata = metadata(binding),
    data = { targets = table.concat(identities, ",") },
  }, { owner = false, exact = { "data" } })
end

---@async
---@param ctx ml.Context
---@param resolved tgb.Resolved
function M.delete(ctx, resolved)
  local found = resolved.spec.multiClusterTargetGroup and config_map(ctx, resolved.binding)
  if found then
    ctx:delete(found)
  end
end

return M
