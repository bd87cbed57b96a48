-- The `ctx` that a pass is given. Its calls are typed in types.lua.
local access = require("moonloop.internal.access")
local apply = require("moonloop.internal.apply")
local blame = require("moonloop.internal.blame")
local children = require("moonloop.internal.children")
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local facts = require("moonloop.internal.facts")
local flow = require("moonloop.internal.flow")
local logging = require("moonloop.internal.logging")
local network = require("moonloop.internal.network")
local reads = require("moonloop.internal.reads")
local schema = require("moonloop.internal.schema")
local suggest = require("moonloop.internal.suggest")
local tables = require("moonloop.internal.tables")
local writes = require("moonloop.internal.writes")

local M = {}

---@class ml.internal.Context: ml.Context
---@field _reconciler ml.internal.Reconciler
---@field _object? ml.Object the identity of the reconciled object, safe from the script's changes
---@field _owner ml.internal.Owner of the children that it applies
---@field _ours? boolean what `when` said
---@field _applied table<string, true>
---@field _unfinished integer applies that have failed, or are under way
---@field _requeued boolean
---@field _locks? table<string, thread>
---@field _sleeps? integer
---@field _predicted table<string, string|false> in a dry run, objects as its writes would leave them
---@field _held_back? boolean there is something in `_predicted`
---@field _uncertain? boolean a call was held back, so an error after it proves nothing
---@field _ended? boolean

local EVENT_TYPE = schema.one_of("Normal", "Warning")

---@param ctx ml.internal.Context
---@param type string
---@param reason string
---@param message any
---@param object? ml.Object
local function event(ctx, type, reason, message, object)
  schema.value("an Event's type", type, EVENT_TYPE)
  schema.value("an Event's reason", reason, schema.string)
  object = object
    or ctx._object
    or error("a singleton's Event needs an object to be about, as the last argument", 0)
  access.kind_of(object)
  core.event({
    api_version = object.apiVersion,
    kind = object.kind,
    namespace = object.metadata.namespace,
    name = object.metadata.name,
    uid = object.metadata.uid,
    type = type,
    reason = reason,
    message = tostring(message):gsub("%z", " "),
    component = controller.manager,
  })
end

---@async
---@param ctx ml.internal.Context
---@param name string
---@param value any
---@param source any
---@return any
local function hook(ctx, name, value, source)
  if not controller.offered[name] then
    local hint = suggest.hint(tostring(name), tables.sorted_keys(controller.offered))
    error(("the hook %q is not declared in hooks%s"):format(tostring(name), hint), 0)
  end
  local fn = controller.hooks[name]
  if not fn then
    return value
  end
  local result = fn(value, source, ctx)
  if result == nil and value ~= nil then
    error(("%sthe hook %s returned nothing: it must return the value"):format(blame.definition(fn), name), 0)
  end
  return result
end

local CALLS = {
  get = reads.get,
  list = reads.list,
  each = reads.each,
  fetch = reads.fetch,
  served = reads.served,
  synced = reads.synced,
  apply = apply.apply,
  prune = children.prune,
  status = writes.status,
  update_status = writes.update_status,
  patch = writes.patch,
  delete = writes.delete,
  event = event,
  hook = hook,
}
for _, module in ipairs({ facts.calls, flow, network }) do
  for name, call in pairs(module) do
    CALLS[name] = call
  end
end

local Context = {}
---@type table<string, any>
local members = { store = facts.store }
for name, call in pairs(CALLS) do
  ---@async
  members[name] = function(ctx, ...)
    if getmetatable(ctx) ~= Context then
      error(("call it with a colon: ctx:%s(...)"):format(name), 0)
    elseif ctx._ended then
      error("this ctx belongs to a pass that has ended", 0)
    end
    return call(ctx, ...)
  end
end

---`log` is made when first used, since most passes never log.
---@param ctx ml.internal.Context
---@param key string
---@return any
function Context.__index(ctx, key)
  if key ~= "log" then
    return members[key]
  end
  local meta = ctx._object and ctx._object.metadata
  return logging.new(ctx._reconciler.name, meta and access.show(meta.namespace, meta.name))
end

---@param reconciler ml.internal.Reconciler
---@param failures integer
---@return ml.internal.Context
function M.new(reconciler, failures)
  local dry_run = controller.input.dry_run == true
  return setmetatable({
    settings = controller.settings,
    failures = failures,
    dry_run = dry_run,
    _reconciler = reconciler,
    _owner = not reconciler.kind and { id = reconciler.name } or nil,
    _applied = {},
    _unfinished = 0,
    _requeued = false,
    _predicted = dry_run and {} or nil,
  }, Context)
end

---Says which object the pass is about.
---@param ctx ml.internal.Context
---@param object ml.Object
function M.aim(ctx, object)
  local meta = object.metadata
  local identity = { name = meta.name, namespace = meta.namespace, uid = meta.uid }
  ctx._object = { apiVersion = object.apiVersion, kind = object.kind, metadata = identity }
  ctx._owner = { id = meta.uid or "", object = ctx._object }
end

return M
