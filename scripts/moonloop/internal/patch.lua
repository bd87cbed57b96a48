-- JSON merge patches (RFC 7386).
local json = require("moonloop.json")
local tables = require("moonloop.internal.tables")

local M = {}

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and value[1] == nil and not json.is_array(value)
end
M.is_object = is_object

---The patched value. Neither argument is changed, and the result shares nothing with them.
---@param target any
---@param patch any
---@return any
function M.merge(target, patch)
  if not is_object(patch) then
    return tables.copy(patch)
  end
  target = is_object(target) and target or {}
  local result = {}
  for key, value in pairs(target) do
    if patch[key] == nil then
      result[key] = tables.copy(value)
    end
  end
  for key, value in pairs(patch) do
    if value ~= json.null then
      result[key] = M.merge(target[key], value)
    end
  end
  return result
end

return M
