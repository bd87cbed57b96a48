-- The resource behind each declared kind: roles name plurals, where scripts name kinds.
local builtin = require("moonloop.internal.builtin_kinds")
local json = require("moonloop.json")
local native = require("host.native")

---@class host.Resource
---@field group string
---@field name string the kind's own, such as Secret
---@field plural string
---@field cluster_wide boolean
---@field guessed boolean
---@field versions string[]

---@alias host.Resources table<ml.Kind, host.Resource>

local M = {}

local DISCOVERY_TIMEOUT = 5

---@param entries ml.internal.Entry[]
---@return host.Resources
function M.of(entries)
  local resources = {}
  for _, entry in ipairs(entries) do
    local group, version, name = entry.kind:match("^(.-)/?([^/]+)/([^/]+)$")
    local resource = resources[entry.kind]
      or {
        group = group,
        name = name,
        plural = builtin.plural(name),
        cluster_wide = builtin.is_cluster_wide(group, name),
        guessed = not builtin.has_group(group),
        versions = { version },
      }
    resource.plural, resource.versions = entry.plural or resource.plural, entry.versions or resource.versions
    resource.guessed = resource.guessed and not entry.plural
    resource.cluster_wide = resource.cluster_wide or entry.cluster_wide == true
    resources[entry.kind] = resource
  end
  return resources
end

---@async
---@param engine host.Engine
---@param resource host.Resource
local function discover(engine, resource)
  for _, version in ipairs(resource.versions) do
    local status, body =
      engine:request({ method = "GET", path = ("/apis/%s/%s"):format(resource.group, version) })
    local reply = status == 200 and json.decode(body)
    local list = type(reply) == "table" and reply.resources
    for _, served in ipairs(type(list) == "table" and list or {}) do
      if served.kind == resource.name and not served.name:find("/") then
        resource.plural, resource.cluster_wide, resource.guessed = served.name, not served.namespaced, false
        return
      end
    end
  end
end

---Replaces each guess with what the server says. Guesses stand where it has no answer in time.
---@async
---@param resources host.Resources
---@param connect fun(): host.Engine? called only if there is a guess
function M.confirm(resources, connect)
  local guesses = {}
  for _, resource in pairs(resources) do
    guesses[#guesses + 1] = resource.guessed and resource or nil
  end
  local engine = guesses[1] and connect()
  if not engine then
    return
  end
  local done = native.mailbox()
  ---@async
  native.spawn(function()
    for _, resource in ipairs(guesses) do
      discover(engine, resource)
    end
    done:put("")
  end)
  done:take(DISCOVERY_TIMEOUT)
end

return M
