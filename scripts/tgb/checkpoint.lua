-- The checkpoint annotation, which says that the group was right for these targets and this spec.
local time = require("moonloop.time")

local M = {}

local VALUE = "elbv2.k8s.aws/checkpoint"
local TIMESTAMP = "elbv2.k8s.aws/checkpoint-timestamp"

---@param binding ml.Object
---@param name string
---@return string?
local function annotation(binding, name)
  return binding.metadata.annotations and binding.metadata.annotations[name]
end

---@param binding ml.Object
---@return string
local function store_key(binding)
  return "checkpoint/" .. binding.metadata.uid
end

---@param binding ml.Object
---@return string?
function M.stored(binding)
  return annotation(binding, VALUE)
end

---Whether the checkpoint is other than this process left it: how a user asks for a fresh look.
---@param ctx ml.Context
---@param binding ml.Object
---@return boolean
function M.disturbed(ctx, binding)
  local seen = ctx.store:get(store_key(binding))
  if seen and seen.value == M.stored(binding) then
    return false
  end
  ctx.store:set(store_key(binding), { value = M.stored(binding) })
  return true
end

---Stores `value` if it differs, in the cluster and in `binding`. No checkpoint is a blank one.
---@async
---@param ctx ml.Context
---@param binding ml.Object
---@param value string
function M.write(ctx, binding, value)
  if (M.stored(binding) or "") ~= value then
    local annotations = { [VALUE] = value, [TIMESTAMP] = ("%d"):format(time.now()) }
    -- Not the rest of the answer: its generation may be newer than the spec that this pass has.
    local patched = ctx:patch(binding, { metadata = { annotations = annotations } })
    binding.metadata.annotations = patched.metadata.annotations
    ctx.store:set(store_key(binding), { value = value })
  end
end

---Seconds until an idle binding must be checked against AWS. The random part spreads out the calls
---of many bindings that grew old together.
---@param ctx ml.Context
---@param binding ml.Object
---@return number
function M.lifetime(ctx, binding)
  local written = tonumber((annotation(binding, TIMESTAMP) or ""):match("^%d+$")) or 0
  local now = time.now()
  local fresh_for = written + ctx.settings["sync-period"] - now
  if fresh_for > 0 then
    return fresh_for
  end
  local seen = ctx.store:get(store_key(binding)) or {}
  seen.expires = seen.expires or now + math.random(30 * 60, 45 * 60)
  ctx.store:set(store_key(binding), seen)
  return seen.expires - now
end

---@param ctx ml.Context
---@param binding ml.Object
function M.forget(ctx, binding)
  ctx.store:set(store_key(binding), nil)
end

return M
