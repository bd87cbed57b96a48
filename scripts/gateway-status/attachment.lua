-- Which listeners of a Gateway a parentRef attaches its route to.
local lists = require("moonloop.lists")
local protocols = require("gateway-status.protocols")
local references = require("gateway-status.references")
local selector = require("moonloop.selector")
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

---@param listener table
---@param kind string
---@return string?
local function supports(listener, kind)
  return lists.find(protocols.route_kinds(listener), function(name)
    return name == kind
  end)
end

---An invalid selector admits nobody, as an absent one does.
---@async
---@param cluster gateway.Cluster
---@param gateway ml.Object
---@param listener table
---@param namespace string the route's
---@return boolean
local function admits(cluster, gateway, listener, namespace)
  local allowed = value.table(listener, "allowedRoutes", "namespaces")
  local from = allowed.from or "Same"
  if from == "Selector" and allowed.selector and selector.validate(allowed.selector) then
    return selector.matches(allowed.selector, cluster:namespace_labels(namespace))
  end
  return from == "All" or (from == "Same" and namespace == gateway.metadata.namespace)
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
---@param gateway ml.Object the Gateway that this names
---@return table[] listeners
---@return gateway.Fault? why there are none
function M.listeners(cluster, route, ref, gateway)
  local name, namespace = references.name(gateway.metadata), route.metadata.namespace --[[@as string]]
  local named = lists.filter(value.table(gateway.spec, "listeners"), function(listener)
    return (value.text(ref.sectionName) or listener.name) == listener.name
      and (ref.port or listener.port) == listener.port
  end)
  if #named == 0 then
    return {}, verdict.fault("NoMatchingParent", "Gateway %s has no listener%s", name, describe_section(ref))
  end

  local admitting = {}
  for _, listener in ipairs(named) do
    if supports(listener, route.kind) and admits(cluster, gateway, listener, namespace) then
      admitting[#admitting + 1] = listener
    end
  end
  if #admitting == 0 then
    local format = "Gateway %s has no listener%s that admits kind %s from namespace %s"
    return {},
      verdict.fault("NotAllowedByListeners", format, name, describe_section(ref), route.kind, namespace)
  end

  local hostnames = value.table(route.spec, "hostnames")
  local attached = lists.filter(admitting, function(listener)
    return shares_hostname(listener, hostnames)
  end)
  if #attached == 0 then
    local format = "Gateway %s has no listener%s that admits the route and serves any of: %s"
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
