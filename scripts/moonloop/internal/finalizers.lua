-- Adds and removes finalizers, with the Events that a reconciler asks for.
local controller = require("moonloop.internal.controller")
local errors = require("moonloop.internal.errors")
local json = require("moonloop.json")
local patches = require("moonloop.internal.patch")
local tables = require("moonloop.internal.tables")
local writes = require("moonloop.internal.writes")

local M = {}

---@param object ml.Object
---@param finalizer? string
---@return boolean
function M.has(object, finalizer)
  return tables.index_of(object.metadata.finalizers, finalizer) ~= nil
end

---@async
---@param ctx ml.internal.Context
---@param finalizer string
---@param present boolean
---@return ml.Object? object nil if it is gone
---@return boolean written
local function set(ctx, finalizer, present)
  return writes.guarded(ctx, controller.kinds[ctx._reconciler.kind], ctx._object, function(live)
    if M.has(live, finalizer) == present or present and live.metadata.deletionTimestamp then
      return nil
    end
    local list = json.array()
    for _, other in ipairs(live.metadata.finalizers or {}) do
      list[#list + 1] = other ~= finalizer and other or nil
    end
    list[#list + 1] = present and finalizer or nil
    local patch = { metadata = { resourceVersion = live.metadata.resourceVersion, finalizers = list } }
    local function predict()
      return patches.merge(live, patch)
    end
    return { verb = "update", type = "merge", body = patch, predict = predict }
  end)
end

---@async
---@param ctx ml.internal.Context
---@param finalizer string
---@param present boolean
---@return ml.Object? object as it now is; nil if it is gone
function M.set(ctx, finalizer, present)
  local events = ctx._reconciler.finalizer_events or {}
  local ok, result, written = pcall(set, ctx, finalizer, present)
  local reason =
    events[ok and (present and "added" or "removed") or present and "add_failed" or "remove_failed"]
  if reason and ok and written then
    ctx:event("Normal", reason, ("%s the finalizer %s"):format(present and "Added" or "Removed", finalizer))
  elseif reason and not ok then
    local message = "Failed to %s the finalizer %s: %s"
    ctx:event(
      "Warning",
      reason,
      message:format(present and "add" or "remove", finalizer, errors.describe(result))
    )
  end
  if not ok then
    error(result, 0)
  end
  return result
end

return M
