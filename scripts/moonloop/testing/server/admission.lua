-- What happens to an object between a request and the store: it is decoded, pruned, given its defaults and
-- validated, as on the real server. Fixtures are spared nearly all of that.
local Place = require("moonloop.testing.schema.place")
local base64 = require("moonloop.base64")
local check_fixture = require("moonloop.testing.server.lenient")
local custom = require("moonloop.testing.schema.custom")
local decode = require("moonloop.testing.schema.decode")
local json = require("moonloop.json")
local problems = require("moonloop.testing.server.problems")
local rules = require("moonloop.testing.rules")
local session = require("moonloop.testing.session")
local set = require("moonloop.internal.util.tables").word_set
local validation = require("moonloop.testing.server.validation")

local M = {}

local OMITTED_WHEN_EMPTY = { "annotations", "finalizers", "labels", "managedFields", "ownerReferences" }
local UNKNOWN, KEYS, UNMERGEABLE = set("unknown"), set("key unmergeable"), set("type unknown")
local HAVE_DATA = set("ConfigMap Secret")
local UNCONVERTIBLE = set("type value")

local function drop_nulls(value)
  for key, field in pairs(value) do
    if field == json.null then
      value[key] = type(key) == "number" and field or nil
    elseif type(field) == "table" then
      drop_nulls(field)
    end
  end
end

---Go reads null in `data` as an empty value.
---@param target ml.testing.Target
---@param object table
local function settle_nulls(target, object)
  local data = HAVE_DATA[target.kind.id] and not target.fixture and object.data
  for key, value in pairs(type(data) == "table" and data or {}) do
    data[key] = value == json.null and "" or value
  end
  drop_nulls(target.kind.schema.source and object.metadata or object)
end

local function drop_repeats(list)
  local seen, i = {}, 1
  while list[i] do
    local text = json.encode(list[i])
    if seen[text] then
      table.remove(list, i)
    else
      seen[text], i = true, i + 1
    end
  end
end

---@param kind ml.testing.Kind
---@param object table
---@return ml.testing.Problem[]
local function decoding_problems(kind, object)
  local at = Place.root()
  decode(object, kind.schema, at)
  return at.problems
end

---@param target ml.testing.Target
---@param found ml.testing.Problem[]
---@return ml.testing.Problem[]
local function fresh(target, found)
  return problems.fresh(found, target.live and function()
    return decoding_problems(target.kind, target.live)
  end)
end

---@param target ml.testing.Target
---@param unknown ml.testing.Problem[]
local function prune(target, unknown)
  for _, problem in ipairs(unknown) do
    -- Specs have long put marks of their own in the status of a built-in kind.
    if not (target.kind.built_in and target.writer.subresource == "status") then
      problem.remove()
    end
    session.note(("a real server drops from %s %s: %s"):format(target.kind.id, problem.path, problem.text))
  end
end

---Refuses an apply that does not fit the schema. Other writes merely lose their unknown fields.
---@param target ml.testing.Target
---@param body table
function M.screen_apply(target, body)
  if not target.fixture then
    local kind, found = target.kind, decoding_problems(target.kind, body)
    problems.refuse(problems.only(fresh(target, found), UNMERGEABLE), 500, kind, target.name)
    problems.refuse(problems.only(found, KEYS), 500, kind, target.name)
  end
end

---Refuses what Go cannot decode, even in a part that the write will not change: all of a built-in kind, and
---the metadata of a custom one. Drops unknown fields there, in place.
---@param target ml.testing.Target
---@param object table
function M.screen(target, object)
  if not target.fixture then
    local kind = target.kind
    local found = fresh(
      target,
      decoding_problems(kind, kind.schema.built_in and object or { metadata = object.metadata })
    )
    local refused = problems.only(found, target.converts and UNCONVERTIBLE or Place.UNDECODABLE)
    problems.refuse(refused, target.type_error, kind, object.metadata.name)
    prune(target, problems.only(found, UNKNOWN))
  end
end

---What is done to every object, in place.
---@param kind ml.testing.Kind
---@param object table
---@return table object
local function normalize(kind, object)
  local meta = object.metadata
  if kind.id == "Secret" then
    for key, text in pairs(object.stringData or {}) do
      object.data = object.data or {}
      object.data[key] = base64.encode(text)
    end
    object.stringData = nil
  elseif kind.id == "Namespace" then
    meta.labels = meta.labels or {}
    meta.labels["kubernetes.io/metadata.name"] = meta.name
  end
  if kind.id == "Secret" or kind.id == "ConfigMap" then
    object.data = next(object.data or {}) and object.data or nil
  end
  drop_repeats(meta.ownerReferences or {})
  for _, name in ipairs(OMITTED_WHEN_EMPTY) do
    if type(meta[name]) == "table" and next(meta[name]) == nil then
      meta[name] = nil
    end
  end
  return object
end

---A copy of a built-in object as the real server would hold it.
---@param kind ml.testing.Kind
---@param object table
---@param old? table the same, of the object that it replaces
---@return table
local function as_held(kind, object, old)
  rules.load(kind.name)
  local held, rule = decode(object, kind.schema, Place.root()), rules.of(kind.schema)
  rules.default(held, kind.schema)
  if old and rule.carry then
    rule.carry(held, old)
  end
  return held
end

---Adds what a cluster hands out, and the counts that a status always shows.
---@param kind ml.testing.Kind
---@param held table
---@param created integer
---@return table held
local function complete(kind, held, created)
  local allocate, status = rules.of(kind.schema).allocate, kind.schema.fields.status
  if allocate then
    allocate(held, tonumber(held.metadata.uid:match("%d*$")) or created)
  end
  for _, name in ipairs(held.status and status.required or {}) do
    held.status[name] = held.status[name] or status.fields[name].type == "integer" and 0 or nil
  end
  return held
end

---@param target ml.testing.Target
---@param object table
---@param redo? fun(live: table): table
---@return table
local function admit_built_in(target, object, redo)
  local kind, server, status_only = target.kind, target.server, target.writer.subresource == "status"
  local old = target.live and as_held(kind, target.live)
  -- A real object has its defaults when a patch meets it, and they may clash with the patch.
  local whole = old and redo and not (server.defaults or status_only) and redo(old)
  if whole then
    settle_nulls(target, whole)
  end
  local held = as_held(kind, whole and normalize(kind, whole) or object, old)
  if not target.fixture then
    local found = problems.fresh(validation.of_built_in(kind, held, old, status_only), old and function()
      return validation.of_built_in(kind, old, old, status_only)
    end)
    problems.refuse(found, 422, kind, object.metadata.name)
  end
  return server.defaults and complete(kind, held, server.created) or object
end

---@param target ml.testing.Target
---@param object table
local function admit_custom(target, object)
  local kind, live = target.kind, target.live
  if kind.schema.source then
    prune(target, problems.only(fresh(target, decoding_problems(kind, object)), UNKNOWN))
  end
  -- A default status appears only when the object is read back.
  local without_status = kind.has_status and object.status == nil
  custom.default(object, kind.schema, target.writer.applied ~= nil and not target.fixture)
  local status = object.status
  if not target.fixture then
    object.status = not without_status and status or nil
    local found = problems.fresh(validation.of_custom(kind, object), live and function()
      return validation.of_custom(kind, live)
    end)
    problems.refuse(found, 422, kind, object.metadata.name)
  end
  object.status = status
end

---An object as a mutating webhook gets it: decoded, and with its defaults.
---@param server ml.testing.Server
---@param kind ml.testing.Kind
---@param object table changed in place
---@return table
function M.prepare(server, kind, object)
  kind = server.catalog:kind(kind.api_version .. "/" .. kind.name)
  drop_nulls(kind.schema.source and object.metadata or object)
  normalize(kind, object)
  if kind.schema.source then
    custom.default(object, kind.schema, false)
  end
  return kind.schema.built_in and server.defaults and as_held(kind, object) or object
end

---The object to store, which may be the one given. Refuses it for what is newly wrong.
---@param target ml.testing.Target
---@param object table changed in place
---@param redo? fun(live: table): table makes the write's change to another object
---@return table
function M.admit(target, object, redo)
  local kind, server = target.kind, target.server
  settle_nulls(target, object)
  if target.fixture then
    check_fixture(kind, object)
  end
  normalize(kind, object)
  if kind.schema.built_in and (server.defaults or not target.fixture) then
    return admit_built_in(target, object, redo)
  elseif not kind.schema.built_in and (server.catalog:binds_fixtures(kind) or not target.fixture) then
    admit_custom(target, object)
  end
  return object
end

return M
