-- ctx:status, update_status, patch and delete.
local access = require("moonloop.internal.access")
local api = require("moonloop.internal.api")
local errors = require("moonloop.internal.errors")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local memo = require("moonloop.internal.memo")
local patches = require("moonloop.internal.patch")
local reads = require("moonloop.internal.reads")
local schema = require("moonloop.internal.schema")
local tables = require("moonloop.internal.tables")

local M = {}

local TRIES = 5
local PATCH_OPTIONS = { type = schema.one_of("merge", "json", "strategic"), subresource = schema.string }

---Deep equality in which null is the same as absent.
---@param a any
---@param b any
---@return boolean
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b or (a == nil or a == json.null) and (b == nil or b == json.null)
  end
  for key, value in pairs(a) do
    if not same(value, b[key]) then
      return false
    end
  end
  for key, value in pairs(b) do
    if a[key] == nil and value ~= json.null then
      return false
    end
  end
  return true
end
M.same = same

---@param live ml.Object?
---@param object ml.Object
---@return boolean
local function is_still(live, object)
  return live ~= nil and (object.metadata.uid or live.metadata.uid) == live.metadata.uid
end

---Sends the write that `build` makes of the newest version of `object`, guarded by that version.
---On a conflict it reads afresh and asks again. Gives nothing if the object is gone or replaced.
---@async
---@param ctx ml.internal.Context
---@param kind ml.internal.Kind
---@param object ml.Object
---@param build async fun(live: ml.Object): table? the write, without its kind, object and base
---@return ml.Object? live
---@return boolean written
function M.guarded(ctx, kind, object, build)
  local meta = object.metadata
  local live = kind.watched and reads.lookup(ctx, kind, meta.namespace, meta.name, { watched = true }) or nil
  for try = 1, TRIES do
    if try > 1 or not is_still(live, object) then
      live = reads.lookup(ctx, kind, meta.namespace, meta.name, { watched = false })
    end
    if not (live and is_still(reads.tidy(live), object)) then
      break
    end
    local write = build(live)
    if not write then
      return live, false
    end
    write.kind, write.object, write.before, write.base = kind, live, live, live.metadata.resourceVersion
    local reply, err = api.write(ctx, write)
    if reply then
      return reads.tidy(reply), true
    elseif errors.reason(err) == "NotFound" and not write.subresource then
      break
    elseif
      errors.reason(err) == "NotFound" and is_still(api.get(kind, meta.namespace, meta.name), object)
    then
      error(errors.new("NotFound", ("%s has no %s subresource"):format(kind.name, write.subresource), 404))
    elseif try == TRIES or errors.reason(err) ~= "Conflict" and errors.reason(err) ~= "NotFound" then
      error(err)
    end
  end
  return nil, false
end

---@param live ml.Object
---@return table
local function status_of(live)
  return type(live.status) == "table" and live.status or {}
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@param wanted_for async fun(live: ml.Object): table?
---@return boolean written
local function write_status(ctx, object, wanted_for)
  local kind = access.check(
    "write the status of",
    access.kind_of(object),
    object.metadata.namespace,
    object.metadata.name
  )
  local wanted, digest
  ---@async
  local reply, written = M.guarded(ctx, kind, object, function(live)
    wanted = wanted_for(live)
    if wanted == nil or same(wanted, status_of(live)) then
      return nil
    end
    schema.value("a status", wanted, schema.table)
    digest = hash.sha256(json.encode(wanted))
    return not memo.recall("status", kind, live, digest)
        and {
          verb = "status",
          type = "json",
          subresource = "status",
          body = {
            { op = "replace", path = "/metadata/resourceVersion", value = live.metadata.resourceVersion },
            { op = "add", path = "/status", value = wanted },
          },
          predict = function()
            local after = tables.shallow(live)
            after.status = wanted
            return after
          end,
        }
      or nil
  end)
  if not written then
    api.trace(
      "s",
      "status",
      kind,
      object.metadata.namespace,
      object.metadata.name,
      reply and "unchanged" or "gone"
    )
  elseif reply and not same(wanted, status_of(reply)) then
    memo.remember("status", kind, reply, digest)
  end
  return written
end

---@async
---@param ctx ml.internal.Context
---@param status table
---@return boolean
function M.status(ctx, status)
  schema.value("the status", status, schema.table)
  if not ctx._object then
    error("a singleton has no status of its own: use ctx:update_status(object, fn)", 0)
  end
  return write_status(ctx, ctx._object, function()
    return status
  end)
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@param fn async fun(status: table, object: ml.Object): table?
---@return boolean
function M.update_status(ctx, object, fn)
  schema.value("the second argument of ctx:update_status", fn, schema.fn)
  ---@async
  return write_status(ctx, object, function(live)
    local private = tables.copy(live)
    return fn(status_of(private), private)
  end)
end

---@param patch table
---@param field string
---@param value any
---@return table
local function with_metadata(patch, field, value)
  local guarded = tables.shallow(patch)
  guarded.metadata = tables.shallow(patch.metadata)
  guarded.metadata[field] = guarded.metadata[field] or value
  return guarded
end

---@param value any
---@return boolean
local function removes(value)
  for _, item in pairs(patches.is_object(value) and value or {}) do
    if item == json.null or removes(item) then
      return true
    end
  end
  return false
end

---A trimmed object cannot show that a field is absent.
---@param kind ml.internal.Kind
---@param live ml.Object
---@param patch table
---@return boolean
local function changes_nothing(kind, live, patch)
  return not (kind.kept and removes(patch)) and tables.equal(patches.merge(live, patch), live)
end

---@param object ml.Object
---@return ml.Error
local function not_found(object)
  local place = access.show(object.metadata.namespace, object.metadata.name)
  return errors.new("NotFound", ("patch %s %s: it is gone, or was replaced"):format(object.kind, place), 404)
end

---@param object ml.Object
---@param patch table
---@param how string
---@return table
local function guard_by_uid(object, patch, how)
  local uid = object.metadata.uid
  if how ~= "json" then
    return uid and with_metadata(patch, "uid", uid) or patch
  end
  schema.value("a JSON patch", patch, schema.list)
  local operations = json.array(tables.shallow(patch))
  if uid then
    table.insert(operations, 1, { op = "test", path = "/metadata/uid", value = uid })
  end
  return operations
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@param patch table
---@param options? ml.PatchOptions
---@return ml.Object
function M.patch(ctx, object, patch, options)
  options = options or {}
  schema.check("ctx:patch", options, PATCH_OPTIONS)
  schema.value("the patch", patch, schema.table)
  local name, how, subresource = access.kind_of(object), options.type or "merge", options.subresource
  local meta = object.metadata
  local kind, watched = access.check(
    subresource == "status" and "write the status of" or "write",
    name,
    meta.namespace,
    meta.name,
    subresource or "patch"
  )

  ---@param live ml.Object?
  local function build(live)
    if
      live
      and how == "merge"
      and (subresource or "status") == "status"
      and changes_nothing(kind, live, patch)
    then
      return nil
    end
    local function predict()
      return how ~= "json" and patches.merge(live or object, patch) or nil
    end
    local body = guard_by_uid(object, patch, how)
    return { verb = "patch", type = how, subresource = subresource, body = body, predict = predict }
  end

  -- The status of a custom resource ignores a wrong uid, so there the version has to stand guard.
  if how == "merge" and subresource == "status" and not (patch.metadata or {}).resourceVersion then
    return M.guarded(ctx, kind, object, function(live)
      local write = build(live)
      if write then
        write.body = with_metadata(write.body, "resourceVersion", live.metadata.resourceVersion)
      end
      return write
    end) or error(not_found(object))
  end
  local live = watched and reads.tidy(reads.lookup(ctx, kind, meta.namespace, meta.name, { watched = true }))
    or nil
  live = is_still(live, object) and live or nil
  local write = build(live) --[[@as ml.internal.Write?]]
  if not write then
    api.trace("s", "patch", kind, meta.namespace, meta.name, "unchanged")
    return live --[[@as ml.Object]]
  end
  write.kind, write.object, write.before = kind, object, live or object
  local reply, err = api.write(ctx, write)
  return reads.tidy(reply) or error(err)
end

---The access is already checked.
---@async
---@param ctx ml.internal.Context
---@param kind ml.internal.Kind
---@param object ml.Object
---@return boolean deleted
function M.remove(ctx, kind, object)
  local meta = object.metadata
  if meta.deletionTimestamp then
    return false
  end
  local body = { apiVersion = "v1", kind = "DeleteOptions", propagationPolicy = "Background" }
  body.preconditions = meta.uid and { uid = meta.uid }
  local _, err = api.write(
    ctx,
    { verb = "delete", kind = kind, object = object, type = "object", body = body, before = object }
  )
  if err and err.reason ~= "NotFound" and err.reason ~= "Conflict" then
    error(err)
  end
  memo.forget(kind, object)
  return not err
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@return boolean
function M.delete(ctx, object)
  local name, meta = access.kind_of(object), object.metadata
  return M.remove(ctx, (access.check("write", name, meta.namespace, meta.name, "delete")), object)
end

return M
