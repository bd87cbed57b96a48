-- Which listeners of a Gateway or a ListenerSet a parentRef attaches its route to.
local allowed = require("gateway-status.allowed")
local lists = require("moonloop.lists")
local protocols = require("gateway-status.protocols")
local references = require("gateway-status.references")
local value = require("gateway-status.value")
local verdict = require("gateway-status.verdict")

local M = {}

---@param pattern string
---@param hostname string
---@return boolean
local function covers(pattern, hostname)
  return pattern:sub(1, 2) == "*." and hostname:sub(1 - #pattern) == pattern:sub(2)
end

---@param a string
---@param b string
---@return boolean
function M.hostnames_overlap(a, b)
  return a == b or covers(a, b) or covers(b, a)
end

---@param listener table
---@param hostnames string[]
---@return any
local function shares_hostname(listener, hostnames)
  return #hostnames == 0
    or not value.text(listener.hostname)
    or lists.find(hostnames, function(hostname)
      return M.hostnames_overlap(listener.hostname, hostname)
    end)
end

---@param ref table
---@return string
local function describe_section(ref)
  return (value.text(ref.sectionName) and " named " .. ref.sectionName or "")
    .. (ref.port and " on port " .. ref.port or "")
end

---@async
---@param cluster gateway.Cluster
---@param route ml.Object
---@param ref table one of its parentRefs
---@param parent ml.Object the Gateway or the ListenerSet that this names
---@return table[] listeners
---@return gateway.Fault? why there are none
function M.listeners(cluster, route, ref, parent)
  local name = ("%s %s"):format(parent.kind, references.name(parent.metadata))
  local namespace = route.metadata.namespace --[[@as string]]
  local named = lists.filter(value.table(parent.spec, "listeners"), function(listener)
    return (value.text(ref.sectionName) or listener.name) == listener.name
      and (ref.port or listener.port) == listener.port
  end)
  if #named == 0 then
    return {}, verdict.fault("NoMatchingParent", "%s has no listener%s", name, describe_section(ref))
  end

  local admitting = {}
  for _, listener in ipairs(named) do
    local supported = lists.contains(protocols.route_kinds(listener), route.kind)
    if supported and allowed.route(cluster, parent, listener, namespace) then
      admitting[#admitting + 1] = listener
    end
  end
  if #admitting == 0 then
    local format = "%s has no listener%s that admits kind %s from namespace %s"
    return {},
      verdict.fault("NotAllowedByListeners", format, name, describe_section(ref), route.kind, namespace)
  end

  local hostnames = value.table(route.spec, "hostnames")
  local attached = lists.filter(admitting, function(listener)
    return shares_hostname(listener, hostnames)
  end)
  if #attached == 0 then
    local format = "%s has no listener%s that admits the route and serves any of: %s"
    return {},
      verdict.fault(
        "NoMatchingListenerHostname",
        format,
        name,
        describe_section(ref),
        table.concat(hostnames, ", ")
      )
  end
  return attached, nil
end

return M
