-- Searching and combining lists. nil and null count as empty, as the API server sends both.
local json = require("moonloop.json")

local M = {}

local NONE = {}

---@param list any
---@return any[]
local function items(list)
  return list ~= json.null and list or NONE
end

---The first item that passes the test.
---@generic T
---@param list T[]?
---@param test fun(item: T): any
---@return T?
function M.find(list, test)
  for _, item in ipairs(items(list)) do
    if test(item) then
      return item
    end
  end
end

---A new list of the items that pass the test.
---@generic T
---@param list T[]?
---@param test fun(item: T): any
---@return T[]
function M.filter(list, test)
  local kept = json.array()
  for _, item in ipairs(items(list)) do
    if test(item) then
      kept[#kept + 1] = item
    end
  end
  return kept
end

---A new list of what `change` returns for each item, leaving out nil.
---@generic T, U
---@param list T[]?
---@param change fun(item: T): U?
---@return U[]
function M.map(list, change)
  local changed = json.array()
  for _, item in ipairs(items(list)) do
    local value = change(item)
    changed[#changed + 1] = value
  end
  return changed
end

---@param list any[]?
---@param value any compared with `==`
---@return boolean
function M.contains(list, value)
  for _, item in ipairs(items(list)) do
    if item == value then
      return true
    end
  end
  return false
end

---A new list of the strings, or numbers, in any of these lists: each once, sorted.
---@generic T
---@param ... T[]?
---@return T[]
function M.union(...)
  local seen, members = {}, json.array()
  for index = 1, select("#", ...) do
    for _, member in ipairs(items((select(index, ...)))) do
      if not seen[member] then
        seen[member] = true
        members[#members + 1] = member
      end
    end
  end
  table.sort(members)
  return members
end

return M
