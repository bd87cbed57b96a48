-- Sets of an object's fields, as the trees that managedFields holds (fieldsV1). nil is the empty set.
local equal = require("moonloop").equal
local json = require("moonloop.json")
local kinds = require("moonloop.testing.server.kinds")

local M = {}

local ITSELF = "."
local KEY_DEFAULTS = { protocol = "TCP" }

---The name of a list's item in a set.
---@param item any
---@param shape ml.testing.Shape the list's
---@return string
function M.item_key(item, shape)
  if shape.set or json.type(item) ~= "object" then
    return "v:" .. json.encode(item)
  end
  local key = {}
  for _, name in ipairs(shape.keys) do
    key[name] = item[name] or KEY_DEFAULTS[name]
  end
  return "k:" .. json.encode(key)
end

---The parts of a value that have owners of their own, by their names in a set; nil for a leaf.
local function parts(value, shape)
  local found = {}
  if json.type(value) == "object" and not shape.atomic then
    for name, field in pairs(value) do
      found["f:" .. name] = field
    end
  elseif json.is_array(value) and (shape.keys or shape.set) then
    for _, item in ipairs(value) do
      found[M.item_key(item, shape)] = item
    end
  else
    return nil
  end
  return found
end

local function part_shape(shape, key)
  return shape.item or kinds.field(shape, key:sub(3))
end

local function or_nil(set)
  return next(set) and set or nil
end

---Every field of a value.
---@param value any
---@param shape ml.testing.Shape
---@return table
function M.of(value, shape)
  local set = {}
  for key, part in pairs(parts(value, shape) or {}) do
    set[key] = M.of(part, part_shape(shape, key))
    if shape.keys and next(set[key]) then
      set[key][ITSELF] = {}
    end
  end
  return set
end

---The fields that `new` adds or alters.
---@param old any
---@param new any
---@param shape ml.testing.Shape
---@return table?
function M.changed(old, new, shape)
  if equal(old, new) then
    return nil
  end
  local before, after = parts(old, shape), parts(new, shape)
  if not (before and after) then
    return M.of(new, shape)
  end
  local set, all = {}, nil
  for key, part in pairs(after) do
    if before[key] == nil then
      all = all or M.of(new, shape)
      set[key] = all[key]
    else
      set[key] = M.changed(before[key], part, part_shape(shape, key))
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
---@param shape ml.testing.Shape
---@return table?
function M.present(set, value, shape)
  if set == nil or next(set) == nil then
    return set
  end
  local have, kept = parts(value, shape) or {}, { [ITSELF] = set[ITSELF] }
  for key, child in pairs(set) do
    if have[key] ~= nil then
      kept[key] = M.present(child, have[key], part_shape(shape, key))
    end
  end
  return or_nil(kept)
end

---Removes, in place, the fields of `dropped` that are not also in `kept`.
---@param value table
---@param shape ml.testing.Shape
---@param dropped table
---@param kept table
function M.remove(value, shape, dropped, kept)
  local function goes(key, part)
    if dropped[key] == nil then
      return false
    elseif kept[key] == nil and (dropped[key][ITSELF] or next(dropped[key]) == nil) then
      return shape.item ~= nil or not parts(part, part_shape(shape, key)) or next(part) == nil
    elseif not parts(part, part_shape(shape, key)) then
      return false
    end
    M.remove(part, part_shape(shape, key), dropped[key], kept[key] or {})
    return kept[key] == nil and next(part) == nil
  end

  if json.is_array(value) then
    for i = #value, 1, -1 do
      if goes(M.item_key(value[i], shape), value[i]) then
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
