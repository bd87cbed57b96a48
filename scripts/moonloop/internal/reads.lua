-- ctx:get, list, each, fetch, served and synced.
local access = require("moonloop.internal.access")
local api = require("moonloop.internal.api")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local json = require("moonloop.json")
local plan = require("moonloop.internal.plan")
local schema = require("moonloop.internal.schema")
local secrets = require("moonloop.internal.secrets")
local selector = require("moonloop.selector")
local suggest = require("moonloop.internal.suggest")
local tables = require("moonloop.internal.tables")

local M = {}

local NONE = {}
local OPTIONS = { fields = schema.strings, track = schema.boolean }
local QUERY = {
  fields = schema.strings,
  track = schema.boolean,
  namespace = schema.string,
  labels = schema.either(schema.string, schema.table),
  index = schema.string,
  value = schema.either(schema.string, schema.either(schema.number, schema.boolean)),
}

---What every cache keeps, so that reading it never needs a body.
local HEAD = {
  name = true,
  namespace = true,
  uid = true,
  creationTimestamp = true,
  deletionTimestamp = true,
  labels = true,
  ownerReferences = true,
  finalizers = true,
}

---@param kind ml.internal.Kind
---@param options ml.ReadOptions
---@return string? fields
---@return boolean body whether they reach beyond what a metadata cache keeps
local function fields_of(kind, options)
  if not options.fields then
    return nil, true
  end
  local body = false
  for _, path in ipairs(options.fields) do
    body = body or not (HEAD[path:match("^metadata%.(%a+)") or ""] or (kind.head or NONE)[path])
  end
  return table.concat(options.fields, "\n"), body
end

---Makes a reply look like a cached read.
---@param object ml.Object?
---@param fields? string
---@return ml.Object?
function M.tidy(object, fields)
  if not object then
    return nil
  end
  object.metadata.managedFields = nil
  if not fields then
    return object
  end
  local identity =
    "apiVersion\nkind\nmetadata.name\nmetadata.namespace\nmetadata.uid\nmetadata.resourceVersion\n"
  local text, problem = core.trim(json.encode(object), identity .. fields)
  return json.decode(text or error(problem, 0))
end

---Fetching fills the cache, unless the object changes meanwhile.
---@async
---@param kind ml.internal.Kind
---@param head ml.Object
---@param fields? string
---@return ml.Object?
function M.body(kind, head, fields)
  local meta = head.metadata
  local fetched = api.get(kind, meta.namespace, meta.name)
  local cached, partial = core.get(kind.name, meta.namespace, meta.name, false, fields)
  return fetched and not partial and cached or M.tidy(fetched, fields)
end

---@class ml.internal.Lookup
---@field watched boolean
---@field track? boolean
---@field fields? string
---@field head? boolean the metadata is enough
---@field managed? boolean with our entry of managedFields

---One object, from wherever its kind is read. The access is already checked.
---@async
---@param ctx ml.internal.Context
---@param kind ml.internal.Kind
---@param namespace? string
---@param name string
---@param how ml.internal.Lookup
---@return ml.Object?
function M.lookup(ctx, kind, namespace, name, how)
  local object, partial
  if how.watched then
    object, partial = core.get(kind.name, namespace, name, how.track, how.fields, not how.head)
  end
  local predicted = ctx._held_back and ctx._predicted[api.identity(kind, namespace, name)]
  if ctx._held_back and predicted ~= nil then
    return predicted and M.tidy(json.decode(predicted), how.fields) or nil
  elseif not how.watched then
    object = api.get(kind, namespace, name)
    return how.fields and M.tidy(object, how.fields) or object
  elseif object and partial and not how.head then
    object = M.body(kind, object, how.fields)
  end
  if object and how.managed then
    object.metadata.managedFields = core.managed(kind.name, namespace, name)
  end
  return secrets.notice(object)
end

---@param namespace any
---@param name any
---@return string? namespace
local function check_name(namespace, name)
  if type(name) ~= "string" then
    error(
      ("the name must be a string, not %s (the arguments are kind, namespace, name)"):format(type(name)),
      0
    )
  elseif namespace ~= nil and type(namespace) ~= "string" then
    error("the namespace must be a string or nil, not " .. type(namespace), 0)
  end
  return namespace ~= "" and namespace or nil
end

---@async
---@param ctx ml.internal.Context
---@param name ml.Kind
---@param namespace? string
---@param object_name string
---@param options? ml.ReadOptions
---@return ml.Object?
function M.get(ctx, name, namespace, object_name, options)
  namespace = check_name(namespace, object_name)
  local kind, watched = access.check("read", name, namespace, object_name)
  if options then
    schema.check("ctx:get", options, OPTIONS)
  end
  local fields, body = fields_of(kind, options or NONE)
  local how =
    { watched = watched, track = (options or NONE).track ~= false, fields = fields, head = not body }
  local object = M.lookup(ctx, kind, namespace, object_name, how)
  api.trace("r", "get", kind, namespace, object_name, not object and "absent" or nil)
  if not object then
    access.check_scope(kind, namespace)
  end
  return M.tidy(object)
end

---@async
---@param name ml.Kind
---@param namespace? string
---@param object_name string
---@return ml.Object?
function M.fetch(_, name, namespace, object_name)
  namespace = check_name(namespace, object_name)
  local kind = access.check("fetch", name, namespace, object_name)
  local object = api.get(kind, namespace, object_name)
  api.trace("r", "fetch", kind, namespace, object_name, not object and "absent" or nil)
  return M.tidy(object)
end

---@param name ml.Kind
---@return string?
function M.served(_, name)
  local _, watched = access.check("read", name)
  if not watched then
    error(("ctx:served needs a watch, but %s is declared with cache = false"):format(name), 0)
  end
  local api_version = core.served(name, true)
  return api_version and api_version:match("[^/]*$")
end

---@async
---@return true?
---@return ml.Error?
function M.synced()
  local answered, reason, message = core.request({ method = "GET", path = "/livez", after_watches = true })
  if not answered then
    return nil, errors.new(reason, "the cache may be behind the server: " .. message)
  end
  return true
end

---A selector on a label that the cache drops would quietly match nothing.
---@param kind ml.internal.Kind
---@param labels any
---@return string?
function M.selector(kind, labels)
  local text = labels and selector.format(labels)
  if not text or text == "" then
    return nil
  end
  local kept = kind.kept
  for _, path in
    ipairs(kept and not kept.metadata and not kept["metadata.labels"] and plan.label_paths(text) or NONE)
  do
    if kept and not kept[path] and not kept[path:gsub('%["([%w_-]+)"%]', ".%1")] then
      error(("cannot select %s by a label that is not kept: add %s to its fields"):format(kind.name, path), 0)
    end
  end
  return text
end

---@param kind ml.internal.Kind
---@param query ml.Query
---@return string? paths
---@return string? value
local function index_of(kind, query)
  if (query.index == nil) ~= (query.value == nil) then
    error("index and value go together", 0)
  elseif not query.index then
    return nil, nil
  elseif not kind.indexes[query.index] then
    local hint = suggest.hint(query.index, tables.sorted_keys(kind.indexes))
    error(("%s has no index %q: declare it in indexes%s"):format(kind.name, query.index, hint), 0)
  end
  return kind.indexes[query.index],
    type(query.value) == "string" and query.value --[[@as string]] or json.encode(query.value)
end

---@async
---@param kind ml.internal.Kind
---@param query ml.Query
---@return fun(): ml.Object?
local function each_from_server(kind, query)
  if query.index then
    error(("an index needs a watch, but %s is declared with cache = false"):format(kind.name), 0)
  end
  local labels = query.labels and selector.format(query.labels)
  local items, i, fields = api.list(kind, query.namespace, labels), 0, fields_of(kind, query)
  return function()
    i = i + 1
    return M.tidy(secrets.notice(items[i]), fields)
  end
end

---@async
---@param name ml.Kind
---@param query? ml.Query
---@return fun(): ml.Object?
function M.each(_, name, query)
  query = query or NONE
  schema.check("the query", query, QUERY)
  local kind, watched = access.check("read", name, query.namespace)
  if not watched then
    api.trace("r", "list", kind, query.namespace)
    return each_from_server(kind, query)
  end
  local fields, body = fields_of(kind, query)
  local labels = M.selector(kind, query.labels)
  local reading, count =
    core.list(name, query.namespace, labels, query.track ~= false, fields, body, index_of(kind, query))
  local by = query.index and query.index .. "=" .. tostring(query.value) or labels
  api.trace("r", "list", kind, query.namespace, by and "[" .. by .. "]", count .. " found")
  local i = 0
  ---@async
  return function()
    while i < count do
      i = i + 1
      local object, partial = reading:at(i)
      local whole = not (partial and body) and object or M.body(kind, object, fields)
      if whole then
        return M.tidy(secrets.notice(whole))
      end
    end
    reading:close()
  end
end

---@async
---@param ctx ml.internal.Context
---@param name ml.Kind
---@param query? ml.Query
---@return ml.Object[]
function M.list(ctx, name, query)
  local objects, count = json.array(), 0
  for object in M.each(ctx, name, query) do
    count = count + 1
    objects[count] = object
  end
  return objects
end

return M
