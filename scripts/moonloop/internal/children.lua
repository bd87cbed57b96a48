-- Finding an object's children, and deleting those that are no longer wanted.
local access = require("moonloop.internal.access")
local api = require("moonloop.internal.api")
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local json = require("moonloop.json")
local marks = require("moonloop.internal.marks")
local reads = require("moonloop.internal.reads")
local schema = require("moonloop.internal.schema")
local writes = require("moonloop.internal.writes")

local M = {}

local PRUNE_OPTIONS = { labels = schema.either(schema.string, schema.table) }
local OWNER_PATHS = ('metadata.ownerReferences[].uid\nmetadata.labels["%s"]'):format(marks.OWNER_LABEL)
local MARK_FIELDS = "metadata.ownerReferences\nmetadata.labels\nmetadata.deletionTimestamp"
---How often to ask after an owner that lives, but is not cached.
local OWNER_POLL = 600

---@async
---@param kind ml.internal.Kind
---@param owner ml.internal.Owner
---@param labels? string
---@param except table<string, true> identities, which are not worth decoding
---@return ml.Object[]
local function candidates(kind, owner, labels, except)
  local found = {}
  if kind.watched then
    local reading, count = core.list(kind.name, nil, labels, true, MARK_FIELDS, false, OWNER_PATHS, owner.id)
    for i = 1, count do
      if not except[kind.name .. " " .. reading:key(i)] then
        found[#found + 1] = reading:at(i)
      end
    end
    reading:close()
  end
  for _, entry in ipairs(kind.entries) do
    if entry.role == "owns" and not entry.cache then
      for _, object in ipairs(api.list(kind, nil, labels)) do
        local meta = object.metadata
        found[#found + 1] = not except[api.identity(kind, meta.namespace, meta.name)] and object or nil
      end
      break
    end
  end
  return found
end

---The living children of the pass's object. Only their marks are read.
---@async
---@param ctx ml.internal.Context
---@param kind ml.internal.Kind
---@param labels? string
---@param except? table<string, true> identities to leave out
---@return ml.Object[]
local function children_of(ctx, kind, labels, except)
  local children = {}
  for _, object in ipairs(candidates(kind, ctx._owner, labels, except or {})) do
    local id, foreign = marks.controller_of(object)
    if id == ctx._owner.id and not foreign and not object.metadata.deletionTimestamp then
      children[#children + 1] = object
    end
  end
  return children
end

---@async
---@param ctx ml.internal.Context
---@param kind ml.internal.Kind
---@param labels? string
---@param unwanted fun(child: ml.Object): any given the whole child
---@return ml.Object[] deleted
local function delete_children(ctx, kind, labels, unwanted)
  local deleted = json.array()
  for _, head in ipairs(children_of(ctx, kind, labels, ctx._applied)) do
    local meta = head.metadata
    -- A parallel branch may have applied it since.
    if not ctx._applied[api.identity(kind, meta.namespace, meta.name)] then
      local allowed, _, watched = pcall(access.check, "apply", kind.name, meta.namespace, meta.name)
      local child = allowed
        and reads.lookup(ctx, kind, meta.namespace, meta.name, { watched = watched, managed = true })
      if child and child.metadata.uid == meta.uid and unwanted(child) and writes.remove(ctx, kind, child) then
        deleted[#deleted + 1] = reads.tidy(child)
      end
    end
  end
  return deleted
end

---@async
---@param ctx ml.internal.Context
---@param name ml.Kind
---@param options? { labels?: string|table }
---@return ml.Object[]
function M.prune(ctx, name, options)
  options = options or {}
  schema.check("ctx:prune", options, PRUNE_OPTIONS)
  local kind = access.check("apply", name)
  if ctx._unfinished > 0 then
    return json.array()
  end
  return delete_children(ctx, kind, reads.selector(kind, options.labels), function(child)
    return not marks.applied_by_others(child)
  end)
end

---Deletes the children that this controller wrote. An object that is not ours may have children of
---other programs, so being its child is not enough.
---@async
---@param ctx ml.internal.Context
---@param was_ours boolean if not, the server is not asked about kinds that have no watch
function M.release(ctx, was_ours)
  for _, kind in ipairs(controller.owned) do
    if kind.watched or was_ours then
      delete_children(ctx, kind, nil, marks.own_entry)
    end
  end
end

---@async
---@param ctx ml.internal.Context
---@return boolean
function M.exist(ctx)
  for _, kind in ipairs(controller.owned) do
    if kind.watched and children_of(ctx, kind)[1] then
      return true
    end
  end
  return false
end

---Only the server's own word that the owner is gone counts: a cache may be narrow, or behind.
---@async
---@param origin table
---@param uid string
---@return boolean
local function owner_is_gone(origin, uid)
  local ok, name =
    pcall(access.kind_of, { apiVersion = origin.apiVersion, kind = origin.kind, metadata = origin })
  local kind = ok and controller.kinds[name]
  if not kind then
    return false
  end
  local cached = kind.watched and core.get(name, origin.namespace, origin.name, true, "metadata.uid")
  if cached and cached.metadata.uid == uid then
    return false
  end
  local owner, absence = api.get(kind, origin.namespace, origin.name)
  local gone = owner and owner.metadata.uid ~= uid or absence ~= nil and absence.reason == "NotFound"
  if not gone then
    core.requeue(OWNER_POLL)
  end
  return gone
end

---A reconciler that does the garbage collector's job for children marked by labels.
---@param kind ml.internal.Kind
---@return table
function M.reaper(kind)
  return {
    name = ":orphans:" .. kind.name,
    kind = kind.name,
    labels = marks.CONTROLLER_LABEL .. "=" .. controller.name,
    ---@async
    reconcile = function(ctx, child)
      local meta = child.metadata
      meta.managedFields = core.managed(kind.name, meta.namespace, meta.name)
      local origin = json.decode((meta.annotations or {})[marks.OWNER_ANNOTATION] or "null")
      local uid = meta.labels[marks.OWNER_LABEL]
      if
        type(origin) == "table"
        and uid
        and marks.controller_of(child) == uid
        and marks.own_entry(child)
        and owner_is_gone(origin, uid)
      then
        writes.remove(ctx, kind, child)
      end
    end,
  }
end

return M
