-- ctx:apply: makes a child so, and sends nothing when nothing would change.
local access = require("moonloop.internal.access")
local api = require("moonloop.internal.api")
local base64 = require("moonloop.base64")
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local exact = require("moonloop.internal.exact")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local managed = require("moonloop.internal.managed")
local marks = require("moonloop.internal.marks")
local memo = require("moonloop.internal.memo")
local reads = require("moonloop.internal.reads")
local schema = require("moonloop.internal.schema")
local tables = require("moonloop.internal.tables")

local M = {}

local TRIES = 5
local NONE = {}
local OPTIONS = {
  owner = schema.either(schema.table, schema.one_of(false)),
  adopt = schema.boolean,
  exact = schema.strings,
}
---Dropped, so that an object which was read can be changed and applied.
local SERVER_FIELDS = {
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
}

---@class ml.internal.Apply
---@field ctx ml.internal.Context
---@field kind ml.internal.Kind
---@field wanted ml.Object
---@field owner? ml.internal.Owner
---@field options ml.ApplyOptions
---@field digest? string

---@param ctx ml.internal.Context
---@param given? ml.Object|false
---@return ml.internal.Owner?
local function owner_of(ctx, given)
  if given == false then
    return nil
  elseif given == nil then
    return ctx._owner
  end
  -- The owner's kind must be readable, for its children to be found when it has gone.
  access.check("fetch", access.kind_of(given))
  return {
    id = given.metadata.uid or error("the owner needs metadata.uid: pass an object that was read", 0),
    object = given,
  }
end

---@param object ml.Object
---@param owner? ml.internal.Owner
---@return ml.Object
local function prepare(object, owner)
  local wanted, meta = tables.shallow(object), tables.shallow(object.metadata)
  wanted.metadata, meta.namespace = meta, meta.namespace ~= "" and meta.namespace or nil
  for _, field in ipairs(SERVER_FIELDS) do
    meta[field] = nil
  end
  meta.annotations = marks.with(meta.annotations, marks.digest_annotation(), nil)
  if object.kind == "Secret" and object.apiVersion == "v1" and object.stringData then
    wanted.data, wanted.stringData = tables.shallow(object.data), nil
    for key, text in pairs(object.stringData) do
      schema.value("stringData." .. key, text, schema.string)
      wanted.data[key] = base64.encode(text)
    end
  end
  if owner then
    marks.stamp(meta, owner)
  end
  return wanted
end

---Raises unless we may write the live object.
---@param job ml.internal.Apply
---@param live ml.Object
---@return boolean adopting
local function check_owner(job, live)
  local id, foreign = marks.controller_of(live)
  if id and job.owner and id == job.owner.id and not foreign and not marks.applied_by_others(live) then
    return false
  elseif not id and (job.options.adopt or not job.owner) then
    return job.owner ~= nil
  end
  local place = access.show(live.metadata.namespace, live.metadata.name)
  local why = id and "something else controls it" or "it is not ours (adopt = true would take it)"
  error(errors.new("NotOwned", ("%s %s exists, and %s"):format(job.kind.name, place, why)))
end

---@param job ml.internal.Apply
---@return string
local function digest_of(job)
  job.digest = job.digest or hash.sha256(json.encode(job.wanted)):sub(1, 32)
  return job.digest
end

---@param job ml.internal.Apply
---@param field string
---@param value? string
---@return ml.Object
local function wanted_with(job, field, value)
  local body = tables.shallow(job.wanted)
  body.metadata = tables.shallow(body.metadata)
  body.metadata[field] = value
  return body
end

---@param job ml.internal.Apply
---@return table
local function creation(job)
  local write = { verb = "create", type = "object", body = job.wanted }
  if not job.options.exact then
    -- An apply with a version fails on an object that the cache has not seen, yet creates an absent one.
    write.type, write.body = "apply", wanted_with(job, "resourceVersion", "1")
  end
  function write.predict()
    return wanted_with(job, "uid", "00000000-0000-0000-0000-000000000000")
  end
  return write
end

---@param job ml.internal.Apply
---@param live ml.Object
---@param adopting boolean
---@return table? write
local function exact_update(job, live, adopting)
  local operations, after = exact.compare(job.options.exact, job.wanted, live)
  if adopting then
    local marked = tables.copy(after or live)
    marks.stamp(marked.metadata, job.owner)
    local more =
      exact.compare({ "metadata.ownerReferences", unpack(marks.paths(), 1, 3) }, marked, after or live)
    operations, after = operations or {}, marked
    for _, operation in ipairs(more or NONE) do
      operations[#operations + 1] = operation
    end
  end
  if not operations then
    return nil
  end
  table.insert(
    operations,
    1,
    { op = "replace", path = "/metadata/resourceVersion", value = live.metadata.resourceVersion }
  )
  local function predict()
    return after
  end
  return {
    verb = "update",
    type = "json",
    body = operations,
    base = live.metadata.resourceVersion,
    predict = predict,
  }
end

---@param job ml.internal.Apply
---@param live ml.Object
---@return table? write
local function applied_update(job, live)
  local tree = (marks.own_entry(live) or NONE).fieldsV1
  local current = (live.metadata.annotations or NONE)[marks.digest_annotation()] == job.digest
  if current and tree and managed.satisfied(tree, job.wanted, live, job.kind.kept ~= nil) then
    return nil
  end
  local function predict()
    return managed.predict(tree or NONE, job.wanted, live)
  end
  return {
    verb = "update",
    type = "apply",
    body = wanted_with(job, "uid", live.metadata.uid),
    predict = predict,
  }
end

---@param job ml.internal.Apply
---@param live ml.Object
---@param adopting boolean
---@return table? write nil if nothing differs
local function update_of(job, live, adopting)
  if job.options.exact then
    return exact_update(job, live, adopting)
  end
  return applied_update(job, live)
end

---Before our first apply to a child, makes its predecessor's fields ours, so that the apply drops
---those we do not want.
---@async
---@param job ml.internal.Apply
---@param live ml.Object
---@return ml.Error?
local function succeed_predecessor(job, live)
  if job.options.exact or not job.owner or job.ctx.dry_run or (marks.own_entry(live) or NONE).fieldsV1 then
    return nil
  end
  local whole = api.get(job.kind, live.metadata.namespace, live.metadata.name)
  local entries = whole
    and whole.metadata.uid == live.metadata.uid
    and managed.inherit(whole.metadata.managedFields or NONE, job.wanted, controller.manager)
  if not (whole and entries) then
    return nil
  end
  local version = whole.metadata.resourceVersion
  local body = { metadata = { resourceVersion = version, managedFields = entries } }
  return select(
    2,
    api.write(
      job.ctx,
      { verb = "update", kind = job.kind, object = live, type = "merge", body = body, base = version }
    )
  )
end

---@param job ml.internal.Apply
---@param live ml.Object?
---@return table? write nil if there is nothing to do
local function decide(job, live)
  if not live then
    return creation(job)
  end
  local adopting = check_owner(job, live)
  local write = update_of(job, live, adopting)
  if not write then
    return nil
  end
  local settled, altered = memo.recall("apply", job.kind, live, digest_of(job))
  write.own, write.before = not altered, live
  return not settled and write or nil
end

---Whether the error says that our view of the object was out of date.
---@param err ml.Error
---@param write table
---@return boolean
local function was_stale(err, write)
  return err.code == 409
    or write.verb == "update"
      and (err.code == 404 or err.code == 422 and err.message:find("metadata.uid", 1, true) ~= nil)
end

---@async
---@param job ml.internal.Apply
---@param live ml.Object?
---@param write table
---@return ml.Object? reply
---@return ml.Error?
local function send(job, live, write)
  local err = live and succeed_predecessor(job, live)
  if err then
    return nil, err
  end
  write.kind, write.object = job.kind, job.wanted
  return api.write(job.ctx, write)
end

---@param job ml.internal.Apply
---@param live ml.Object?
---@param reply ml.Object
---@return "created"|"updated"|"unchanged"
local function conclude(job, live, reply)
  if job.ctx.dry_run then
    return live and "updated" or "created"
  end
  -- What differs even now is the server's doing, or is not cached: do not send it again and again.
  if job.kind.kept or update_of(job, reply, false) then
    memo.remember("apply", job.kind, reply, digest_of(job))
  end
  if not live then
    return "created"
  end
  return reply.metadata.resourceVersion == live.metadata.resourceVersion and "unchanged" or "updated"
end

---@async
---@param job ml.internal.Apply
---@param watched boolean
---@return ml.Object
---@return "created"|"updated"|"unchanged"
local function converge(job, watched)
  local meta = job.wanted.metadata
  local reply, err
  for try = 1, TRIES do
    local cached = watched and try == 1
    -- Proving that a child is right costs as much as the rest of an idle pass, so it is done once.
    local provable = cached and not (job.options.exact or job.kind.headless or job.ctx._held_back)
    local proven = provable and core.vouched(job.kind.name, meta.namespace, meta.name, digest_of(job))
    local how = { watched = cached, track = true, managed = not proven }
    local live = reads.lookup(job.ctx, job.kind, meta.namespace, meta.name, how)
    local write = not proven and decide(job, live)
    if not write then
      if provable and not proven then
        core.vouched(job.kind.name, meta.namespace, meta.name, digest_of(job), true)
      end
      api.trace("s", "apply", job.kind, meta.namespace, meta.name, "unchanged")
      return assert(live), "unchanged"
    end
    reply, err = send(job, live, write)
    if reply then
      return reply, conclude(job, live, reply)
    elseif not was_stale(assert(err), write) then
      break
    end
  end
  error(err)
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@param options? ml.ApplyOptions
---@return ml.Object
---@return "created"|"updated"|"unchanged"
function M.apply(ctx, object, options)
  -- It stays raised if this fails, and that stops any prune.
  ctx._unfinished = ctx._unfinished + 1
  options = options or NONE
  schema.check("ctx:apply", options, OPTIONS)
  local name, owner = access.kind_of(object), owner_of(ctx, options.owner)
  local wanted = prepare(object, owner)
  local meta = wanted.metadata
  local kind, watched = access.check("apply", name, meta.namespace, meta.name)
  access.check_scope(kind, meta.namespace)

  ---@type ml.internal.Apply
  local job = { ctx = ctx, kind = kind, wanted = wanted, owner = owner, options = options }
  if not options.exact then
    meta.annotations = marks.with(meta.annotations, marks.digest_annotation(), digest_of(job))
  end
  local child, outcome = converge(job, watched)
  ctx._applied[api.identity(kind, meta.namespace, meta.name)] = true
  ctx._unfinished = ctx._unfinished - 1
  -- A predicted object shares its tables with the script's own.
  child = ctx.dry_run and tables.copy(child) or child
  child.metadata.managedFields = nil
  return child, outcome
end

return M
