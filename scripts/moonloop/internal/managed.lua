-- Reads the `fieldsV1` trees of managedFields, to tell what an apply would do without sending it.
local json = require("moonloop.json")
local patches = require("moonloop.internal.patch")
local tables = require("moonloop.internal.tables")

local M = {}

local NONE = {}
---A tree never lists what identifies the object.
local TOP = { apiVersion = true, kind = true }
local META = { name = true, namespace = true }

---What the server leaves out of built-in kinds.
---@param value any
---@return boolean
local function is_empty(value)
  if type(value) == "table" then
    for _, item in pairs(value) do
      if not is_empty(item) then
        return false
      end
    end
    return true
  end
  return value == nil or value == json.null or value == "" or value == false or value == 0
end

---Whether `live` has every leaf of `wanted`. It may have more, since the server adds defaults.
---@param wanted any
---@param live any
---@param trimmed boolean an absent leaf proves nothing
---@return boolean
local function holds(wanted, live, trimmed)
  if live == nil or live == json.null then
    return trimmed or is_empty(wanted)
  elseif type(wanted) ~= "table" or type(live) ~= "table" then
    return wanted == live or wanted == json.null
  elseif #wanted ~= #live then
    return false
  end
  for key, value in pairs(wanted) do
    if not holds(value, live[key], trimmed) then
      return false
    end
  end
  return true
end

---Whether an item has this key. A part of the key that the item lacks was defaulted, or trimmed.
---@param item any
---@param key table
---@return boolean
local function has_key(item, key)
  local matched = false
  for field, value in pairs(type(item) == "table" and key or NONE) do
    if item[field] ~= nil and item[field] ~= value then
      return false
    end
    matched = matched or item[field] ~= nil
  end
  return matched
end

---The items that a tree lists: each with its subtree, and its key or, in a set, its value.
---@param tree table
---@return { tree: table, key?: table, value?: any }[]
local function items_of(tree)
  local items = {}
  for name, subtree in tables.sorted_pairs(tree) do
    local form, text = name:match("^([kv]):(.*)$")
    if form then
      items[#items + 1] = { tree = subtree, [form == "k" and "key" or "value"] = json.decode(text) }
    end
  end
  return items
end

---@param entry { key?: table, value?: any }
---@param item any
---@return boolean
local function names(entry, item)
  return entry.key and has_key(item, entry.key) or entry.value ~= nil and tables.equal(entry.value, item)
end

---@param entries table[]
---@param item any
---@param live any
---@return table? entry
---@return any live_item
local function pair_up(entries, item, live)
  for _, entry in ipairs(entries) do
    if names(entry, item) then
      for _, candidate in ipairs(type(live) == "table" and live or NONE) do
        if names(entry, candidate) then
          return entry, candidate
        end
      end
      return entry, nil
    end
  end
end

---@param tree table
---@param wanted any
---@param live any
---@param trimmed boolean
---@param skip? table<string, true>
---@return boolean
local function satisfied(tree, wanted, live, trimmed, skip)
  if type(wanted) ~= "table" or not skip and next(tree) == nil then
    return holds(wanted, live, trimmed)
  elseif wanted[1] ~= nil then
    local entries = items_of(tree)
    for _, item in ipairs(wanted) do
      local entry, live_item = pair_up(entries, item, live)
      if not (entry and satisfied(entry.tree, item, live_item, trimmed)) then
        return false
      end
    end
    return true
  end
  live = type(live) == "table" and live or NONE
  for key, value in pairs(wanted) do
    local subtree = tree["f:" .. key]
    if skip == TOP and key == "metadata" then
      if not satisfied(subtree or NONE, value, live[key], trimmed, META) then
        return false
      end
    elseif subtree then
      if not satisfied(subtree, value, live[key], trimmed) then
        return false
      end
    elseif
      not (skip and skip[key] or value == json.null or type(value) == "table" and next(value) == nil)
    then
      return false
    end
  end
  return true
end

---Whether we still own every wanted path, and every wanted leaf is in the live object.
---@param tree table our fieldsV1
---@param wanted ml.Object
---@param live ml.Object
---@param trimmed boolean
---@return boolean
function M.satisfied(tree, wanted, live, trimmed)
  return satisfied(tree, wanted, live, trimmed, TOP)
end

---@param tree table
---@param wanted any
---@return boolean
local function overlaps(tree, wanted)
  if not patches.is_object(wanted) or next(tree) == nil then
    return true
  end
  for key, value in pairs(wanted) do
    if tree["f:" .. key] and overlaps(tree["f:" .. key], value) then
      return true
    end
  end
  return false
end

---The entries of managedFields, with those of a predecessor made ours, or nil if there is none. A
---predecessor wrote by Update some field that we want, and its other fields would outlive any apply.
---@param entries table[]
---@param wanted ml.Object
---@param manager string
---@return table[]?
function M.inherit(entries, wanted, manager)
  local rest, ours = {}, nil
  for _, entry in ipairs(entries) do
    local tree = entry.fieldsV1 or NONE
    if entry.operation == "Apply" and entry.manager == manager then
      return nil
    elseif
      entry.operation == "Update"
      and not entry.subresource
      and next(tree)
      and overlaps(tree, wanted)
    then
      ours = patches.merge(ours, entry)
    else
      rest[#rest + 1] = entry
    end
  end
  if ours then
    ours.manager, ours.operation = manager, "Apply"
    table.insert(rest, 1, ours)
    return rest
  end
end

---What applying `wanted` would make of `live`, without the defaults that the server would add.
---@param tree table our fieldsV1
---@param wanted any
---@param live any
---@return any
function M.predict(tree, wanted, live)
  if type(wanted) ~= "table" or type(live) ~= "table" then
    return wanted
  elseif json.is_array(wanted) or json.is_array(live) then
    local entries, list = items_of(tree), json.array()
    for i, item in ipairs(wanted) do
      local entry, live_item = pair_up(entries, item, live)
      list[i] = entry and M.predict(entry.tree, item, live_item)
        or holds(item, live[i], false) and live[i]
        or item
    end
    for _, item in ipairs(entries[1] and live or NONE) do
      list[#list + 1] = not pair_up(entries, item) and item or nil
    end
    return list
  end
  local result = tables.shallow(live)
  for key, value in pairs(live) do
    local subtree = wanted[key] == nil and tree["f:" .. key]
    if subtree then
      local rest = next(subtree) and M.predict(subtree, {}, value)
      result[key] = rest and next(rest) and rest or nil
    end
  end
  for key, value in pairs(wanted) do
    if live[key] ~= nil or not is_empty(value) then
      result[key] = M.predict(tree["f:" .. key] or NONE, value, live[key])
    end
  end
  return result
end

return M
