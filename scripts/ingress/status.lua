-- Turns what a pass achieved into the status of its Ingress.
local api = require("ingress.api")
local conditions = require("moonloop.conditions")
local moonloop = require("moonloop")

local M = {}

local NETWORK, LOAD_BALANCER, READY = "NetworkConfigured", "LoadBalancerReady", "Ready"

local TRUE = { status = "True" }
local UNKNOWN = { status = "Unknown" }
local WAITING =
  { status = "Unknown", reason = "Uninitialized", message = "Waiting for load balancer to be ready" }

---How far a pass came.
---@class ingress.Outcome
---@field failure? string why it ended early
---@field routing? boolean the VirtualServices have been (true) or could not be (false) written
---@field not_owned? string the name of a VirtualService that belongs to someone else
---@field ready_on? ingress.Sides the selected gateways, once they route this version

---@param ingress ml.Object
---@param type string
---@return table?
local function condition(ingress, type)
  return (conditions.find(ingress.status and ingress.status.conditions, type))
end

---Whether the gateways have been seen to route this generation.
---@param ingress ml.Object
---@return boolean
function M.was_probed(ingress)
  local verdict = condition(ingress, LOAD_BALANCER) or condition(ingress, READY) or UNKNOWN
  return verdict.status == "True" and ingress.status.observedGeneration == ingress.metadata.generation
end

---@param ingress ml.Object
---@param outcome ingress.Outcome
---@return table
local function network_state(ingress, outcome)
  if outcome.not_owned then
    local message = ('There is an existing VirtualService "%s" that we do not own.'):format(outcome.not_owned)
    return { status = "False", reason = "NotOwned", message = message }
  end
  return outcome.routing and TRUE or condition(ingress, NETWORK) or UNKNOWN
end

---@param ingress ml.Object
---@param outcome ingress.Outcome
---@return table
local function load_balancer_state(ingress, outcome)
  if not outcome.failure then
    return outcome.ready_on and TRUE or WAITING
  end
  if outcome.routing == false then
    return { status = "False", reason = "ReconcileVirtualServiceFailed", message = outcome.failure }
  end
  local before = condition(ingress, LOAD_BALANCER) or UNKNOWN
  -- Beside the new observedGeneration, an older generation's True would let the next pass skip the probe.
  return before.status == "True" and not M.was_probed(ingress) and WAITING or before
end

---@param outcome ingress.Outcome
---@param network table
---@param load_balancer table
---@return table
local function ready_state(outcome, network, load_balancer)
  if not outcome.failure then
    return load_balancer
  end
  return {
    status = (network.status == "False" or load_balancer.status == "False") and "False" or "Unknown",
    reason = "ReconcileIngressFailed",
    message = "Ingress reconciliation failed",
  }
end

---@param type string
---@param state table
---@return ml.Condition
local function as_condition(type, state)
  return { type = type, status = state.status, reason = state.reason, message = state.message }
end

---@param gateways ingress.ConfiguredGateway[]
---@return table
local function address(gateways)
  return { ingress = { gateways[1] and { domainInternal = gateways[1].service } or { meshOnly = true } } }
end

---@param ingress ml.Object
---@param outcome ingress.Outcome
---@return table
function M.after(ingress, outcome)
  local network, load_balancer = network_state(ingress, outcome), load_balancer_state(ingress, outcome)
  local status = moonloop.copy(ingress.status or {})
  status.observedGeneration = ingress.metadata.generation
  status.conditions = conditions.merge(status.conditions, {
    as_condition(NETWORK, network),
    as_condition(LOAD_BALANCER, load_balancer),
    as_condition(READY, ready_state(outcome, network, load_balancer)),
  }, { restamp = "change", sort = true })
  if outcome.ready_on then
    status.publicLoadBalancer = address(outcome.ready_on[api.PUBLIC])
    status.privateLoadBalancer = address(outcome.ready_on[api.LOCAL])
  end
  return status
end

return M
