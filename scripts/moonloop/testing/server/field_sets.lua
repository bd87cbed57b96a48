-- Sets of an object's fields, as the trees that managedFields holds (fieldsV1). nil is the empty set.
local equal = require("moonloop").equal
local json = require("moonloop.json")
local lists = require("moonloop.lists")
local schemas = require("moonloop.testing.schema")

local M = {}

local ITSELF = "."

---The name of a list's item in a set.
---@param item any
---@param schema ml.testing.Schema the list's
---@return string
function M.item_key(item, schema)
  if schema.set or json.type(item) ~= "object" then
    return "v:" .. json.encode(item)
  end
  local key = {}
  for _, name in ipairs(schema.keys) do
    key[name] = item[name] == nil and schemas.field(schema.item or schemas.ANY, name).default or item[name]
  end
  return "k:" .. json.encode(key)
end

---The parts of a value that have owners of their own, by their names in a set; nil for a leaf. A list whose
---keys repeat is a leaf.
local function parts(value, schema)
  local found = {}
  if json.type(value) == "object" and not schema.atomic then
    for name, field in pairs(value) do
      found["f:" .. name] = field
    end
  elseif json.is_array(value) and (schema.keys or schema.set) then
    for _, item in ipairs(value) do
      local key = M.item_key(item, schema)
      if found[key] ~= nil then
        return nil
      end
      found[key] = item
    end
  else
    return nil
  end
  return found
end
M.parts = parts

local function part_schema(schema, key)
  return schema.item or schemas.field(schema, key:sub(3))
end

local function or_nil(set)
  return next(set) and set or nil
end

---Every field of one part of a value.
---@param part any
---@param schema ml.testing.Schema of what holds it
---@param key string
---@return table
local function of_part(part, schema, key)
  local set = M.of(part, part_schema(schema, key))
  if schema.keys and next(set) then
    set[ITSELF] = {}
  end
  return set
end

---Every field of a value.
---@param value any
---@param schema ml.testing.Schema
---@return table
function M.of(value, schema)
  local set = {}
  for key, part in pairs(parts(value, schema) or {}) do
    set[key] = of_part(part, schema, key)
  end
  return set
end

---The fields that `new` adds or alters.
---@param old any
---@param new any
---@param schema ml.testing.Schema
---@return table?
function M.changed(old, new, schema)
  if equal(old, new) then
    return nil
  end
  local before, after = parts(old, schema), parts(new, schema)
  if not (before and after) then
    return M.of(new, schema)
  end
  local set = {}
  for key, part in pairs(after) do
    if before[key] == nil then
      set[key] = of_part(part, schema, key)
    else
      set[key] = M.changed(before[key], part, part_schema(schema, key))
    end
  end
  return or_nil(set)
end

---@param a table?
---@param b table?
---@return table?
function M.union(a, b)
  if not (a and b) then
    return a or b
  end
  local set = {}
  for key, child in pairs(a) do
    set[key] = M.union(child, b[key])
  end
  for key, child in pairs(b) do
    set[key] = set[key] or child
  end
  return set
end

---@param a table?
---@param b table?
---@return table?
function M.subtract(a, b)
  if not (a and b) then
    return a
  elseif next(a) == nil then
    return next(b) and a or nil
  end
  local set = {}
  for key, child in pairs(a) do
    set[key] = M.subtract(child, b[key])
  end
  return or_nil(set)
end

---The fields of `set` that the value has.
---@param set table?
---@param value any
---@param schema ml.testing.Schema
---@return table?
function M.present(set, value, schema)
  if set == nil or next(set) == nil then
    return set
  end
  local have, kept = parts(value, schema) or {}, { [ITSELF] = set[ITSELF] }
  for key, child in pairs(set) do
    if have[key] ~= nil then
      kept[key] = M.present(child, have[key], part_schema(schema, key))
    end
  end
  return or_nil(kept)
end

---The real server drops a field that an apply empties, even if that has it as {}. Some come straight back.
---@param name? string
---@param schema ml.testing.Schema of what holds it
---@return boolean?
local function goes_when_emptied(name, schema)
  return schema.built_in and name and name ~= "emptyDir" and not lists.contains(schema.always, name)
end

---Removes, in place, the fields of `dropped` that are not also in `kept`, with any defaults inside them.
---@param value table
---@param schema ml.testing.Schema
---@param dropped table
---@param kept table
function M.remove(value, schema, dropped, kept)
  local function goes(key, part)
    if dropped[key] == nil then
      return false
    elseif kept[key] and parts(part, part_schema(schema, key)) then
      local was_empty = next(part) == nil
      M.remove(part, part_schema(schema, key), dropped[key], kept[key])
      return not was_empty and next(part) == nil and goes_when_emptied(key:match("^f:(.*)"), schema)
    end
    return kept[key] == nil
  end

  if json.is_array(value) then
    for i = #value, 1, -1 do
      if goes(M.item_key(value[i], schema), value[i]) then
        table.remove(value, i)
      end
    end
  else
    for name, field in pairs(value) do
      if goes("f:" .. name, field) then
        value[name] = nil
      end
    end
  end
end

return M
