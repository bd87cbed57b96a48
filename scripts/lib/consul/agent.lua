-- The services and checks of the local Consul agent, with Consul's own field names.

local Transport = require("lib.consul.transport")
local json = require("moonloop.json")
local moonloop = require("moonloop")

---@class consul.Agent
---@field private transport consul.Transport
---@field private reached_at? string
local Agent = {}
Agent.__index = Agent

---@param transport consul.Transport
---@return consul.Agent
function Agent.new(transport)
  return setmetatable({ transport = transport }, Agent)
end

---@private
---@async
---@param path string
---@param request consul.Request
---@return table? reply nil with no error for an accepted 404
---@return ml.Error?
function Agent:read(path, request)
  local response, err = self.transport:send("GET", "agent/" .. path, request)
  if not response then
    return nil, err
  end
  self.reached_at = response.address
  if response.status == 404 then
    return nil
  end
  return Transport.decode(response)
end

---@async
---@return table<string, table>? services by id
---@return ml.Error?
function Agent:services()
  return self:read("services", {})
end

---@async
---@param id string
---@return table? service nil with no error if there is none
---@return ml.Error?
function Agent:service(id)
  return self:read("service/" .. id, { accept = 404 })
end

---@async
---@param service_id? string only this service's
---@return table<string, table>? checks by id
---@return ml.Error?
function Agent:checks(service_id)
  -- Consul's filters have no way to escape a quote, so such an id is filtered here alone.
  local filter = service_id and not service_id:find("`") and ("ServiceID == `%s`"):format(service_id) or nil
  local checks, err = self:read("checks", { query = { filter = filter } })
  if checks and service_id then
    for id, check in pairs(checks) do
      checks[id] = check.ServiceID == service_id and check or nil
    end
  end
  return checks, err
end

---The IP address of the Consul host. For a host name it is known once a read has been answered.
---@return string?
---@return ml.Error?
function Agent:address()
  local host = self.transport.config.host
  if host:find("^[%d.]+$") or host:find(":", 1, true) then
    return host
  elseif self.reached_at then
    return self.reached_at
  end
  return nil, moonloop.error("NoAddress", ("the IP address of the Consul host %s is unknown"):format(host))
end

---@async
---@param registration table
---@return true?
---@return ml.Error?
function Agent:register(registration)
  local response, err =
    self.transport:send("PUT", "agent/service/register", { body = json.encode(registration) })
  return response and true, err
end

---@async
---@param id string
---@return true?
---@return ml.Error?
function Agent:deregister(id)
  local request = { body = "", accept = 404, deletes = 1 }
  local response, err = self.transport:send("PUT", "agent/service/deregister/" .. id, request)
  return response and true, err
end

return Agent
