-- Whether the account has the rights that an edit newly needs.
local json = require("moonloop.json")
local needs = require("host.rbac.needs")
local resources = require("host.rbac.resources")
local rights = require("host.rbac.rights")
local roles = require("host.rbac.roles")
local tables = require("moonloop.internal.tables")

local M = {}

---@param running ml.internal.Entry[]
---@param edited ml.internal.Entry[]
---@param known host.Resources of `edited`
---@return host.Right[]
local function newly_needed(running, edited, known)
  local old, new, all = rights.new(), rights.new(), resources.of(running)
  for kind, resource in pairs(known) do
    all[kind] = resource
  end
  needs.add_controller(old, running, all)
  needs.add_controller(new, edited, all)
  local fresh = {}
  for _, right in ipairs(new:list()) do
    fresh[#fresh + 1] = not old:covering(right) and right or nil
  end
  return fresh
end

---Only a clear no counts: a review that fails is no reason to refuse an edit.
---@async
---@param engine host.Engine
---@param right host.Right
---@return boolean
local function is_denied(engine, right)
  local resource, subresource = right.resource:match("^([^/]*)/?(.*)$")
  local attributes = {
    namespace = right.namespace,
    group = right.group,
    resource = resource,
    subresource = subresource,
    name = right.name,
    verb = right.verb,
  }
  local status, body = engine:request({
    method = "POST",
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    content_type = "application/json",
    body = json.encode({ spec = { resourceAttributes = attributes } }),
  })
  local reply = status and status < 300 and json.decode(body)
  return type(reply) == "table" and type(reply.status) == "table" and reply.status.allowed == false
end

---@param missing host.Rights
---@param known host.Resources
---@return string[]
local function kinds_concerned(missing, known)
  local kinds = {}
  for _, right in ipairs(missing:list()) do
    for kind, resource in pairs(known) do
      if resource.group == right.group and resource.plural == right.resource:match("^[^/]*") then
        kinds[kind .. (resource.guessed and " (which is not served)" or "")] = true
      end
    end
  end
  return tables.sorted_keys(kinds)
end

---@param missing host.Rights
---@param known host.Resources
---@return string
local function describe(missing, known)
  local places = {}
  for namespace, rules in tables.sorted_pairs(missing:rules()) do
    local texts = {}
    for i, rule in ipairs(rules) do
      texts[i] = roles.rule(rule)
    end
    local role = namespace == "" and "its ClusterRole" or "its Role in " .. namespace
    places[#places + 1] = ("add to %s: %s"):format(role, table.concat(texts, ", "))
  end
  local kinds = table.concat(kinds_concerned(missing, known), ", ")
  return ("the account lacks rights on %s; %s"):format(kinds, table.concat(places, "; "))
end

---Sends nothing unless the edit needs a right that the running scripts do not.
---@async
---@param engine host.Engine
---@param running host.Script
---@param edited host.Script
---@return string? refusal with the rules to add
function M.judge(engine, running, edited)
  local old, new = running.manifest.entries, edited.manifest.entries
  local known = resources.of(new)
  if not newly_needed(old, new, known)[1] then
    return nil
  end
  resources.confirm(known, function()
    return engine
  end)
  local missing, refused = rights.new(), false
  for _, right in ipairs(newly_needed(old, new, known)) do
    if is_denied(engine, right) then
      missing:add(right)
      refused = refused or not right.optional
    end
  end
  return refused and describe(missing, known) or nil
end

return M
