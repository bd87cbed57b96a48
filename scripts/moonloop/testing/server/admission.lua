-- The little defaulting and validation that the in-memory server does: what applies to every kind, and the
-- mistakes that are easy to make in Lua.
local base64 = require("moonloop.base64")
local json = require("moonloop.json")
local refuse = require("moonloop.testing.server.refuse")

local M = {}

local OMITTED_WHEN_EMPTY = { "annotations", "finalizers", "labels", "managedFields", "ownerReferences" }
local MAX_LABEL, MAX_NAME = 63, 253

local function drop_nulls(value)
  for key, field in pairs(value) do
    if field == json.null then
      value[key] = type(key) == "number" and field or nil
    elseif type(field) == "table" then
      drop_nulls(field)
    end
  end
end

local function check_strings(map, path, code)
  if map ~= nil and json.type(map) ~= "object" then
    refuse.with(code, "%s must be a map", path)
  end
  for key, value in pairs(map or {}) do
    if type(value) ~= "string" then
      refuse.with(code, "%s.%s must be a string, not %s", path, key, json.encode(value))
    end
  end
end

local function check_lists(value, shape, path, code)
  if shape.keys or shape.set then
    if not json.is_array(value) then
      refuse.with(code, "%s must be a list: an empty one is json.array()", path)
    end
    for _, item in ipairs(shape.item and value or {}) do
      check_lists(item, shape.item, path .. "[]", code)
    end
  elseif json.type(value) == "object" then
    for name, field in pairs(shape.fields or {}) do
      if value[name] ~= nil then
        check_lists(value[name], field, path .. "." .. name, code)
      end
    end
  end
end

local function check_name(kind, name)
  if type(name) ~= "string" or name == "" then
    refuse.with(422, "metadata.name: Required value")
  end
  local any_characters = kind.id:find("^rbac%.")
  local subdomain = name:find("^[a-z0-9][a-z0-9.-]*$") and not name:find("[.-]$")
  if #name > MAX_NAME or not (subdomain or any_characters) then
    refuse.with(422, "metadata.name: Invalid value: %q: must be a lowercase RFC 1123 subdomain", name)
  end
end

local function check_labels(labels)
  for key, value in pairs(labels or {}) do
    local well_formed = value == "" or (value:find("^%w[%w_.-]*$") and value:find("%w$"))
    if #value > MAX_LABEL or not well_formed then
      refuse.with(422, "metadata.labels: Invalid value: %q for %s", value, key)
    end
  end
end

local function check_owners(owners)
  local controllers = 0
  for _, owner in ipairs(owners or {}) do
    if not (owner.apiVersion and owner.kind and owner.name and owner.uid) then
      refuse.with(422, "metadata.ownerReferences: each needs apiVersion, kind, name and uid")
    end
    controllers = controllers + (owner.controller and 1 or 0)
  end
  if controllers > 1 then
    refuse.with(422, "metadata.ownerReferences: Only one reference can have Controller set to true")
  end
end

local function admit_data(kind, object, code)
  check_strings(object.data, "data", code)
  if kind.id == "Secret" then
    check_strings(object.stringData, "stringData", code)
    for key, text in pairs(object.stringData or {}) do
      object.data = object.data or {}
      object.data[key] = base64.encode(text)
    end
    object.stringData = nil
  end
  object.data = next(object.data or {}) and object.data or nil
end

---Brings an object to its stored form, in place, or refuses it.
---@param kind ml.testing.Kind
---@param object table
---@param type_error integer the status for a value of the wrong type, which depends on the method
function M.admit(kind, object, type_error)
  local meta = object.metadata
  drop_nulls(object)
  check_lists(object, kind.shape, "", type_error)
  check_strings(meta.labels, "metadata.labels", type_error)
  check_strings(meta.annotations, "metadata.annotations", type_error)
  check_name(kind, meta.name)
  check_labels(meta.labels)
  check_owners(meta.ownerReferences)
  if kind.id == "Secret" or kind.id == "ConfigMap" then
    admit_data(kind, object, type_error)
  elseif kind.id == "Namespace" then
    meta.labels = meta.labels or {}
    meta.labels["kubernetes.io/metadata.name"] = meta.name
  end
  for _, name in ipairs(OMITTED_WHEN_EMPTY) do
    if type(meta[name]) == "table" and next(meta[name]) == nil then
      meta[name] = nil
    end
  end
end

return M
