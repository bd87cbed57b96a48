-- What a listener's protocol carries, and which protocols can share a port.
local kinds = require("gateway-status.kinds")
local lists = require("moonloop.lists")
local value = require("gateway-status.value")
local verdict = require("gateway-status.verdict")

local M = {}

-- Listeners on one port must be of one family. UDP has ports of its own, and so no family.
local PROTOCOLS = {
  HTTP = { family = "HTTP", carries = { "HTTPRoute", "GRPCRoute" } },
  HTTPS = { family = "TLS", carries = { "HTTPRoute", "GRPCRoute" } },
  TLS = { family = "TLS", carries = { "TLSRoute" } },
  TCP = { family = "TCP", carries = { "TCPRoute" } },
  UDP = { carries = { "UDPRoute" } },
}

---@param listener table
---@return gateway.Fault?
function M.check(listener)
  if not PROTOCOLS[listener.protocol] then
    return verdict.fault(
      "UnsupportedProtocol",
      "Protocol %s is not HTTP, HTTPS, TLS, TCP or UDP",
      listener.protocol
    )
  end
end

---Whether an item of allowedRoutes.kinds names that route kind.
---@param item table
---@param name string
---@return boolean
function M.names_kind(item, name)
  return item.kind == name and (item.group or kinds.GROUP) == kinds.GROUP
end

---The route kinds that its protocol carries and that it asks for, whether or not they are installed.
---@param listener table
---@return string[]
function M.route_kinds(listener)
  local requested = value.table(listener, "allowedRoutes", "kinds")
  return lists.filter(value.table(PROTOCOLS[listener.protocol], "carries"), function(name)
    return #requested == 0
      or lists.find(requested, function(item)
        return M.names_kind(item, name)
      end)
  end)
end

---@param listener table
---@return string?
local function family(listener)
  local protocol = PROTOCOLS[listener.protocol]
  return protocol and protocol.family
end

---@param listener table
---@param all table[] the listeners of its Gateway
---@return gateway.Fault?
function M.conflict(listener, all)
  local neighbours = lists.filter(family(listener) and all or {}, function(other)
    return other.port == listener.port and other.protocol ~= listener.protocol and family(other)
  end)
  local stranger = lists.find(neighbours, function(other)
    return family(other) ~= family(listener)
  end)
  if stranger then
    local format = "Listener %s uses port %s for %s, which cannot share it with %s"
    return verdict.fault(
      "ProtocolConflict",
      format,
      stranger.name,
      listener.port,
      stranger.protocol,
      listener.protocol
    )
  end
  local twin = lists.find(neighbours, function(other)
    return value.text(other.hostname) == value.text(listener.hostname)
  end)
  local format = "Listener %s uses the same hostname and port for %s"
  return twin and verdict.fault("HostnameConflict", format, twin.name, twin.protocol)
end

return M
