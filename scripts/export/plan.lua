-- What one Service wants in Consul.

local Kv = require("lib.consul.kv")
local annotations = require("export.annotations")
local entries = require("export.entries")
local keys = require("export.keys")
local values = require("export.value")

local M = {}

---For each target, what is wanted under each name. `false` keeps whatever is there.
---@class export.Plan
---@field keys table<string, string|false> the value
---@field registrations table<string, integer|false> the port

---@async
---@param ctx ml.Context
---@param service ml.Object
---@param entry export.Entry
---@return boolean exported
local function apply_hook(ctx, service, entry)
  local value = ctx:hook("entry", entry.value, service) --[[@as any]]
  if value == false then
    return false
  end
  local problem = values.problem(value, ctx.settings["cluster-id"])
  if problem then
    error("the entry hook returned a bad value: " .. problem, 0)
  end
  entry.value = value
  return true
end

---@async
---@param ctx ml.Context
---@param options export.Options
---@return integer? port
---@return string? problem
local function find_ingress_port(ctx, options)
  local wanted = options.ingress
  if not wanted then
    return nil
  end
  local ingress = ctx:get("v1/Service", wanted.namespace, wanted.name, { fields = { "spec.ports" } })
  if not ingress then
    return nil, ("its ingress Service %s/%s does not exist"):format(wanted.namespace, wanted.name)
  end
  return entries.ingress_port(ingress, wanted.port_name)
end

---An error in the user's hook is raised.
---@async
---@param ctx ml.Context
---@param service ml.Object
---@return export.Plan|false plan false if the Service is invalid
---@return string? problem
function M.wanted(ctx, service)
  local options, problems = annotations.parse(service)
  local ingress_port, missing = find_ingress_port(ctx, options)
  problems[#problems + 1] = missing
  if #problems > 0 then
    return false, table.concat(problems, "; ")
  end

  local plan = { keys = {}, registrations = {} }
  for _, entry in ipairs(entries.build(service, options, ctx.settings["cluster-id"], ingress_port)) do
    if apply_hook(ctx, service, entry) then
      local key, id = keys.service(ctx.settings, entry), entries.id(entry)
      if not Kv.is_usable(key) then
        return false, ("its key %s has an empty, . or .. segment"):format(key)
      end
      -- Where ports share a name in Consul, the first has it.
      plan.keys[key] = plan.keys[key] or values.encode(entry)
      plan.registrations[id] = plan.registrations[id] or entry.value.port
    end
  end
  return plan
end

---Drops the annotations whose text can make a key unusable.
---@param options export.Options
local function drop_unusable_text(options)
  for _, name in ipairs({ "id_prefix", "dns_name", "class", "health_check_path" }) do
    if options[name] and not Kv.is_usable(options[name]) then
      options[name] = nil
    end
  end
end

---What an invalid Service keeps when its past is unknown: all that it may have had.
---@async
---@param ctx ml.Context
---@param service ml.Object
---@return export.Plan
function M.guessed(ctx, service)
  local plan = { keys = {}, registrations = {} }
  local options = annotations.parse(service)
  local ingress_port = find_ingress_port(ctx, options)

  local function keep(entry)
    plan.keys[keys.service(ctx.settings, entry)] = false
    plan.registrations[entries.id(entry)] = false
  end

  ---@async
  local function keep_variants()
    for _, per_cluster in ipairs({ true, false }) do
      options.per_cluster = per_cluster
      for _, entry in ipairs(entries.build(service, options, ctx.settings["cluster-id"], ingress_port)) do
        keep(entry)
        if ctx:try(apply_hook, ctx, service, entry) then
          keep(entry)
        end
      end
    end
  end

  keep_variants()
  drop_unusable_text(options)
  keep_variants()
  return plan
end

return M
