-- What to change in a target group.
local moonloop = require("moonloop")
local elbv2 = require("lib.aws.elbv2")

local M = {}

---@class tgb.Plan
---@field wanted table<string, tgb.Target> by identity
---@field present table<string, aws.TargetHealth> by identity, without those that are draining
---@field register tgb.Target[] sorted
---@field deregister aws.TargetHealth[] sorted

local DRAINING = { draining = true, ["unhealthy.draining"] = true }

---@param targets tgb.Target[]
---@param listed table<string, aws.TargetHealth> by identity
---@param removable? table<string, boolean> the only identities that may be deregistered
---@return tgb.Plan
function M.make(targets, listed, removable)
  ---@type tgb.Plan
  local plan = { wanted = {}, present = {}, register = {}, deregister = {} }
  for _, target in ipairs(targets) do
    plan.wanted[elbv2.identity(target)] = target
  end
  for identity, target in moonloop.sorted_pairs(listed) do
    if not DRAINING[target.state] then
      plan.present[identity] = target
      if not plan.wanted[identity] and (not removable or removable[identity]) then
        table.insert(plan.deregister, target)
      end
    end
  end
  for identity, target in moonloop.sorted_pairs(plan.wanted) do
    if not plan.present[identity] then
      table.insert(plan.register, target)
    end
  end
  return plan
end

return M
