-- Judges a Gateway.
local data_plane = require("gateway-status.data_plane")
local listener = require("gateway-status.listener")
local standing = require("gateway-status.standing")
local value = require("gateway-status.value")
local verdict = require("gateway-status.verdict")

local M = {}

local ACCEPTED, PROGRAMMED = "The Gateway is accepted", "The data plane is ready"

---@param rejection gateway.Fault
---@return table status
local function rejected(rejection)
  local reason = rejection.reason == standing.IGNORED and rejection.reason or "Invalid"
  return {
    conditions = {
      verdict.condition("Accepted", rejection, ACCEPTED),
      verdict.condition("Programmed", verdict.fault(reason, "%s", rejection.message), PROGRAMMED),
    },
    addresses = {},
    listeners = {},
  }
end

---@param listeners gateway.Listener[]
---@return ml.Condition
local function acceptance(listeners)
  local unusable = {}
  for _, judged in ipairs(listeners) do
    unusable[#unusable + 1] = judged.unusable and judged.name
  end
  local condition = verdict.condition("Accepted", nil, ACCEPTED)
  if #unusable > 0 or #listeners == 0 then
    condition.status = #unusable < #listeners and "True" or "False"
    condition.reason = "ListenersNotValid"
    condition.message = #listeners == 0 and "It has no listeners"
      or "These listeners are not usable: " .. table.concat(unusable, ", ")
  end
  return condition
end

---Its status, but for attachedRoutes; nil if it is not ours.
---@async
---@param cluster gateway.Cluster
---@param gateway ml.Object
---@return table?
function M.status(cluster, gateway)
  local class = standing.our_class(cluster, gateway)
  local rejection = class and standing.rejection(cluster, gateway, class)
  if rejection or not class then
    return rejection and rejected(rejection)
  end

  local listeners = {}
  for i, spec in ipairs(value.table(gateway.spec, "listeners")) do
    listeners[i] = listener.judge(cluster, gateway, spec)
  end
  local accepted = acceptance(listeners)
  local addresses, unprogrammed = data_plane.judge(cluster, gateway)
  if accepted.status == "False" then
    unprogrammed = verdict.fault("Invalid", "%s", accepted.message)
  end

  local statuses = {}
  for i, judged in ipairs(listeners) do
    statuses[i] = listener.status(judged, not unprogrammed)
  end
  return {
    conditions = { accepted, verdict.condition("Programmed", unprogrammed, PROGRAMMED) },
    addresses = addresses,
    listeners = statuses,
  }
end

return M
