-- The entries' services in the local Consul agent, which every replica keeps for itself.

local config = require("lib.consul.config")
local consul = require("lib.consul")
local lists = require("moonloop.lists")

local TAG = "kube-service-exporter"
local CHECK = "NodePort"

---@class export.RegistrationsTarget: export.Target
---@field private agent consul.Agent
---@field private cluster string
local Registrations = { name = "registrations", noun = "registration", term = 0, overwrites = false }
Registrations.__index = Registrations

---@param ctx ml.Context
---@return export.Target? target nil unless enabled
function Registrations.open(ctx)
  if ctx.settings["services-enabled"] then
    return setmetatable(
      { agent = consul.connect(ctx).agent, cluster = ctx.settings["cluster-id"] },
      Registrations
    )
  end
end

function Registrations:is_open()
  return true
end

---Sets `checked` on those of the services that have our check.
---@private
---@async
---@param services table<string, table>
---@param id? string the only one
---@return table<string, table>?
---@return ml.Error?
function Registrations:with_checks(services, id)
  local checks, err = self.agent:checks(id)
  if not checks then
    return nil, err
  end
  for _, check in pairs(checks) do
    if check.Name == CHECK and services[check.ServiceID] then
      services[check.ServiceID].checked = true
    end
  end
  return services
end

---@async
function Registrations:list()
  local services, err = self.agent:services()
  if not services then
    return nil, err
  end
  return self:with_checks(services)
end

---@async
function Registrations:read(id)
  local service, err = self.agent:service(id)
  if service then
    err = select(2, self:with_checks({ [id] = service }, id))
  end
  return service, err
end

---@param service table
---@return string[]
local function tags_of(service)
  return type(service.Tags) == "table" and service.Tags or {}
end

function Registrations:version(service)
  local tags = table.concat(tags_of(service), " ")
  return ("%s %s %s %s %s"):format(service.Service, service.Address, service.Port, service.checked, tags)
end

function Registrations:is_ours(service)
  return lists.contains(service.Tags, TAG) and lists.contains(service.Tags, self.cluster)
end

function Registrations:digest(port)
  return tostring(port)
end

function Registrations:satisfies(service, port)
  return service.Service == service.ID
    and (service.Port or 0) == port
    and service.Address == self.agent:address()
    and service.checked == true
    and #tags_of(service) == 2
    and self:is_ours(service)
end

---@async
function Registrations:write(id, port)
  local address, err = self.agent:address()
  if not address then
    return nil, err
  end
  return self.agent:register({
    ID = id,
    Name = id,
    Tags = { self.cluster, TAG },
    Address = address,
    Port = port,
    Check = { Name = CHECK, TCP = config.join(address, port), Interval = "10s" },
  })
end

---@async
function Registrations:delete(service)
  return self.agent:deregister(service.ID)
end

return Registrations
