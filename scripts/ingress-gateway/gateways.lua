-- Where a configured Gateway is to be found. A miss is tracked, so the pass runs again when that changes.
local api = require("ingress-gateway.api")
local lists = require("moonloop.lists")
local moonloop = require("moonloop")
local names = require("lib.knative.names")

local M = {}

local PORT_NAMES = { http = { "http", "http2", "http-80" }, https = { "https", "https-443" } }

---@async
---@param ctx ml.Context
---@param gateway knative.Ref|ml.Metadata
---@param field string the only one to read, and to be woken by
---@return ml.Object?
---@return ml.Error?
function M.get(ctx, gateway, field)
  local live = ctx:get(api.GATEWAY, gateway.namespace, gateway.name, { fields = { field } })
  if not live then
    return nil, moonloop.error("GatewayDoesNotExist", "could not find Gateway " .. names.qualified(gateway))
  end
  return live
end

---As the status of an Ingress gives it.
---@async
---@param ctx ml.Context
---@param gateway ingress_gateway.Gateway
---@return { ip?: string, domainInternal?: string }?
---@return ml.Error?
function M.address(ctx, gateway)
  local service = gateway.service
  if service then
    local domain = ctx.settings["cluster-domain"]
    return { domainInternal = ("%s.%s.svc.%s"):format(service.name, service.namespace, domain) }
  end
  local live, err = M.get(ctx, gateway, "status.addresses")
  local first = moonloop.dig(live, "status", "addresses", 1)
  if not first then
    return nil,
      err or moonloop.error("NoAddress", ("Gateway %s has no address"):format(names.qualified(gateway)))
  end
  return (first.type or "IPAddress") == "IPAddress" and { ip = first.value }
    or { domainInternal = first.value }
end

---@param ports table[]
---@param scheme string
---@return table?
local function port_for(ports, scheme)
  local by_protocol
  for _, port in ipairs(ports) do
    if lists.contains(PORT_NAMES[scheme], port.name) then
      return port
    end
    by_protocol = lists.contains(PORT_NAMES[scheme], port.appProtocol) and port or by_protocol
  end
  return by_protocol or ports[1]
end

---What probes dial: each ready pod, or with no Service the Gateway's address. It raises if there is none.
---@async
---@param ctx ml.Context
---@param gateway ingress_gateway.Gateway
---@param scheme string
---@return { ip?: string, host?: string, port: integer }[]
function M.pods(ctx, gateway, scheme)
  local service, pods = gateway.service, {}
  if not service then
    local address = assert(M.address(ctx, gateway))
    return { { ip = address.ip, host = address.domainInternal, port = api.PORTS[scheme] } }
  end
  local endpoints = ctx:get("v1/Endpoints", service.namespace, service.name)
  for _, subset in ipairs(endpoints and endpoints.subsets or {}) do
    local port = port_for(subset.ports or {}, scheme)
    for _, address in ipairs(port and subset.addresses or {}) do
      pods[#pods + 1] = { ip = address.ip, port = assert(port).port }
    end
  end
  if #pods == 0 then
    error(moonloop.error("NoPods", "no gateway pods available behind Service " .. names.qualified(service)))
  end
  return pods
end

---The ports on which it takes plain HTTP.
---@async
---@param ctx ml.Context
---@param gateway knative.Ref
---@return integer[]
function M.http_ports(ctx, gateway)
  local live = assert(M.get(ctx, gateway, "spec.listeners"))
  return lists.union(lists.map(moonloop.dig(live, "spec", "listeners"), function(listener)
    return listener.protocol == "HTTP" and listener.port or nil
  end))
end

return M
