-- Judges one listener of a Gateway.
local certificates = require("gateway-status.certificates")
local kinds = require("gateway-status.kinds")
local lists = require("moonloop.lists")
local protocols = require("gateway-status.protocols")
local value = require("gateway-status.value")
local verdict = require("gateway-status.verdict")

local M = {}

---@class gateway.Listener
---@field name string
---@field kinds string[] the route kinds that it supports
---@field conflict? gateway.Fault
---@field refusal? gateway.Fault why it is not accepted
---@field unresolved? gateway.Fault
---@field unusable? gateway.Fault

---@param spec table
---@param supported string[]
---@return gateway.Fault?
local function check_requested_kinds(spec, supported)
  for _, item in ipairs(value.table(spec, "allowedRoutes", "kinds")) do
    local found = lists.find(supported, function(name)
      return protocols.names_kind(item, name)
    end)
    if not found then
      local format = "Kind %s of group %q is not installed, or is not carried by protocol %s"
      return verdict.fault("InvalidRouteKinds", format, item.kind, item.group or kinds.GROUP, spec.protocol)
    end
  end
end

---@async
---@param cluster gateway.Cluster
---@param gateway ml.Object
---@param spec table one of its listeners
---@return gateway.Listener
function M.judge(cluster, gateway, spec)
  local supported = lists.filter(protocols.route_kinds(spec), function(name)
    return cluster:serves_route(name)
  end)
  local conflict = protocols.conflict(spec, gateway.spec.listeners)
  local refusal = protocols.check(spec) or conflict
  local bad_certificate = certificates.check_listener(cluster, gateway, spec)
  local cause = refusal or bad_certificate or (#supported == 0 and { message = "It supports no route kind" })
  return {
    name = spec.name,
    kinds = supported,
    conflict = conflict,
    refusal = refusal,
    unresolved = bad_certificate or check_requested_kinds(spec, supported),
    unusable = cause and verdict.fault("Invalid", "Listener %s is not usable: %s", spec.name, cause.message)
      or nil,
  }
end

---Its status, but for attachedRoutes.
---@param listener gateway.Listener
---@param programmed boolean whether its Gateway is
---@return table
function M.status(listener, programmed)
  local supported = {}
  for i, name in ipairs(listener.kinds) do
    supported[i] = { group = kinds.GROUP, kind = name }
  end
  local pending = not programmed and verdict.fault("Pending", "The Gateway is not programmed") or nil
  local conflict = listener.conflict
    or { reason = "NoConflicts", message = "No other listener clashes with it" }
  return {
    name = listener.name,
    supportedKinds = supported,
    conditions = {
      verdict.condition("Accepted", listener.refusal, "The listener is accepted"),
      verdict.condition("Programmed", listener.unusable or pending, "The listener is programmed"),
      verdict.condition("ResolvedRefs", listener.unresolved, "All references are resolved"),
      {
        type = "Conflicted",
        status = listener.conflict and "True" or "False",
        reason = conflict.reason,
        message = conflict.message,
      },
    },
  }
end

return M
