-- Small helpers for the lists and optional fields of Go's APIs.
local M = {}

---The members of some lists, each once, sorted.
---@param ... string[]
---@return string[]
function M.union(...)
  local seen, members = {}, {}
  for index = 1, select("#", ...) do
    for _, member in ipairs((select(index, ...))) do
      if not seen[member] then
        seen[member] = true
        members[#members + 1] = member
      end
    end
  end
  table.sort(members)
  return members
end

---The first item whose `key` is `value`.
---@param list table[]?
---@param key string
---@param value any
---@return table?
function M.find(list, key, value)
  for _, item in ipairs(list or {}) do
    if item[key] == value then
      return item
    end
  end
end

---@param list any[]?
---@param value any
---@return boolean
function M.contains(list, value)
  for _, item in ipairs(list or {}) do
    if item == value then
      return true
    end
  end
  return false
end

---The value, or nil where Go would leave it out: "", 0, or an empty list or map.
---@generic T
---@param value T
---@return T?
function M.omit_empty(value)
  if value == "" or value == 0 or (type(value) == "table" and next(value) == nil) then
    return nil
  end
  return value
end

return M
