-- Fills in attachedRoutes. A lone change is written at once; in a burst the gaps between writes
-- grow, and meanwhile the rest of the Gateway's status goes out with the counts that it has.
local conditions = require("moonloop.conditions")
local facts = require("gateway-status.facts")
local time = require("moonloop.time")
local value = require("gateway-status.value")

local M = {}

local FIRST_GAP, LONGEST_GAP = 0.1, 1.6

---Whether changed counts may be written now. If not, the pass runs again when they may.
---@param ctx ml.Context
---@param gateway ml.Object
---@return boolean
local function take_turn(ctx, gateway)
  local key, now = "counted " .. gateway.metadata.uid, time.now()
  local last = ctx.store:get(key)
  local elapsed = last and now - last.at
  if last and elapsed >= 0 and elapsed < last.gap then
    ctx:requeue(last.gap - elapsed)
    return false
  end
  local gap = last and math.min(2 * last.gap, LONGEST_GAP) or FIRST_GAP
  ctx.store:set(key, { at = now, gap = gap }, 2 * gap)
  return true
end

---Whether its spec has changed since its status was written, so that the old counts say nothing.
---@param gateway ml.Object
---@return boolean
local function was_edited(gateway)
  local accepted = conditions.find(value.table(gateway.status, "conditions"), "Accepted")
  local judged = accepted and accepted.observedGeneration
  return type(judged) == "number" and judged < gateway.metadata.generation
end

---@param ctx ml.Context
---@param gateway ml.Object
---@param listeners table[] the statuses to fill in
---@return boolean known false if some listener has no count yet; the pass runs again when it has
function M.fill(ctx, gateway, listeners)
  local written = {}
  for _, listener in ipairs(value.table(gateway.status, "listeners")) do
    written[listener.name] = listener.attachedRoutes
  end

  local complete, any_new, any_changed = true, false, false
  for _, listener in ipairs(listeners) do
    listener.attachedRoutes, complete = facts.attached_routes(ctx, gateway.metadata, listener.name)
    any_new = any_new or not written[listener.name]
    any_changed = any_changed or written[listener.name] ~= listener.attachedRoutes
  end
  if any_new or was_edited(gateway) then
    return complete
  elseif any_changed and not (complete and take_turn(ctx, gateway)) then
    for _, listener in ipairs(listeners) do
      listener.attachedRoutes = written[listener.name]
    end
  end
  return true
end

return M
