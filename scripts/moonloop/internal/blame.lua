-- Finds the line of the script that an error belongs to, also when the runtime raised it.
local errors = require("moonloop.internal.errors")

local getinfo = debug.getinfo

local M = {}

---Where each error table was first raised.
local origins = setmetatable({}, { __mode = "k" })

---"file:line: " of the innermost frame that is not the runtime's own.
---@return string
local function script_line()
  for level = 3, 200 do
    local frame = getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.currentline > 0 and frame.source:find("^@") and not frame.source:find("^@moonloop/") then
      return ("%s:%d: "):format(frame.source:sub(2), frame.currentline)
    end
  end
  return ""
end

---Whether a message already names a file and line.
---@param message string
---@return boolean
function M.has_line(message)
  return message:find("^[^\n]-%.lua:%d+: ") ~= nil
end

---A message handler. A message gains the line; a table stays as it is, for `describe`.
---@param raised any
---@return any
function M.handler(raised)
  if type(raised) == "table" then
    origins[raised] = origins[raised] or script_line()
    return raised
  end
  local message = tostring(raised)
  if M.has_line(message) and not message:find("^moonloop/") then
    return message
  end
  return script_line() .. message:gsub("^moonloop/[^:]*:%d+: ", "")
end

---@param raised any what the handler returned
---@return string
function M.describe(raised)
  return (type(raised) == "table" and origins[raised] or "") .. errors.describe(raised)
end

---Where a function was written, for an error that has lost its line to a tail call.
---@param fn function
---@return string
function M.definition(fn)
  local info = getinfo(fn, "S")
  return ("%s:%d: "):format(info.source:gsub("^@", ""), info.linedefined)
end

return M
