-- Pod readiness gates, which hold a rollout until the load balancer finds the new pods healthy.
local conditions = require("moonloop.conditions")
local json = require("moonloop.json")
local time = require("moonloop.time")
local elbv2 = require("lib.aws.elbv2")
local kinds = require("tgb.kinds")

local M = {}

---@class tgb.Gate
---@field status "True"|"False"|"Unknown"
---@field reason? string
---@field message? string

---@alias tgb.PodGate { pod: ml.Object, gate: tgb.Gate }

---@type tgb.Gate
local REGISTERING =
  { status = "False", reason = "Elb.RegistrationInProgress", message = "Target registration is in progress" }

---@param binding ml.Object
---@return string
function M.type(binding)
  return "target-health.elbv2.k8s.aws/" .. binding.metadata.name
end

---@param pod ml.Object
---@param type string
---@return boolean
function M.is_true(pod, type)
  return conditions.is_true(pod.status and pod.status.conditions, type)
end

---@param pod ml.Object?
---@param type string
---@return boolean
function M.listed(pod, type)
  for _, gate in ipairs(pod and pod.spec and pod.spec.readinessGates or {}) do
    if gate.conditionType == type then
      return true
    end
  end
  return false
end

---Whether every pod among the targets that has this gate has passed it.
---@param targets tgb.Target[]
---@param type string
---@return boolean
function M.all_open(targets, type)
  for _, target in ipairs(targets) do
    if M.listed(target.pod, type) and not M.is_true(target.pod, type) then
      return false
    end
  end
  return true
end

---@param listed aws.TargetHealth? nil for a target that this pass registers
---@return tgb.Gate
local function gate_for(listed)
  if not listed then
    return REGISTERING
  elseif not listed.state then
    return { status = "Unknown" }
  elseif listed.state == "healthy" then
    return { status = "True" }
  end
  return { status = "False", reason = listed.reason, message = listed.description }
end

---The gate that each pod should have. A pod behind several targets needs all to be healthy.
---@param targets tgb.Target[]
---@param present table<string, aws.TargetHealth> by identity
---@param type string
---@return tgb.PodGate[]
---@return boolean waiting one of them is not True
function M.desired(targets, present, type)
  local desired, by_uid, waiting = {}, {}, false
  for _, target in ipairs(targets) do
    local pod = target.pod
    if pod and M.listed(pod, type) then
      local gate, known = gate_for(present[elbv2.identity(target)]), by_uid[pod.metadata.uid]
      if not known then
        desired[#desired + 1] = { pod = pod, gate = gate }
        by_uid[pod.metadata.uid] = desired[#desired]
      elseif known.gate.status == "True" then
        known.gate = gate
      end
      waiting = waiting or gate.status ~= "True"
    end
  end
  return desired, waiting
end

---The strategic merge patch that gives the pod this gate, or nil if it has it.
---@param pod ml.Object
---@param type string
---@param gate tgb.Gate
---@param now string
---@return table?
function M.patch(pod, type, gate, now)
  local old = conditions.find(pod.status and pod.status.conditions, type) or {}
  if old.status == gate.status and old.reason == gate.reason and old.message == gate.message then
    return nil
  end
  local condition = {
    type = type,
    status = gate.status,
    reason = gate.reason or old.reason and json.null,
    message = gate.message or old.message and json.null,
    lastTransitionTime = old.status ~= gate.status and now or nil,
  }
  return { status = { conditions = { condition } } }
end

---One pod that cannot be patched does not hold up the others.
---@async
---@param ctx ml.Context
---@param desired tgb.PodGate[]
---@param type string
function M.write(ctx, desired, type)
  local failure
  for _, item in ipairs(desired) do
    local patch = M.patch(item.pod, type, item.gate, time.format())
    if patch then
      local _, err = ctx:try(ctx.patch, ctx, item.pod, patch, { type = "strategic", subresource = "status" })
      failure = failure or err and err.reason ~= "NotFound" and err
    end
  end
  if failure then
    error(failure)
  end
end

---Lets every pod that has the binding's gate pass, since nothing else ever would.
---@async
---@param ctx ml.Context
---@param binding ml.Object
function M.open_all(ctx, binding)
  local type, desired = M.type(binding), {}
  local query = { namespace = binding.metadata.namespace, index = "gate", value = type }
  for i, pod in ipairs(ctx:list(kinds.POD, query)) do
    desired[i] = { pod = pod, gate = { status = "True", message = "Target Group Binding is deleted" } }
  end
  M.write(ctx, desired, type)
end

return M
