-- Finds the lines of the script that an error belongs to, also when the runtime raised it.
local errors = require("moonloop.internal.util.errors")

local getinfo, running = debug.getinfo, coroutine.running

local M = {}

local MAX_LEVEL, MAX_FRAMES, MAX_MESSAGES = 200, 12, 64

---The script's own frames when something was raised, innermost first.
---@class ml.internal.Trace
---@field line string "file:line: " of the first
---@field thread? thread that the last is on
---@field [integer] string

---@type table<table, ml.internal.Trace>
local of_tables = setmetatable({}, { __mode = "k" })
---A string cannot be a weak key, so these are dropped when there are many.
---@type table<string, ml.internal.Trace>
local of_messages, messages = {}, 0

---@param frame debuginfo
---@return boolean
local function is_runtime(frame)
  return frame.source:find("^@moonloop/") ~= nil
end

---Adds the running coroutine's frames, unless it has them: a branch's error is raised again by its parent.
---@param origin? ml.internal.Trace
---@return ml.internal.Trace
local function trace(origin)
  origin = origin or { line = "" }
  for level = 3, origin.thread ~= running() and MAX_LEVEL or 0 do
    local frame = getinfo(level, "Sln")
    if not frame or #origin > MAX_FRAMES then
      break
    elseif frame.currentline > 0 and frame.source:find("^@") and not is_runtime(frame) then
      local place, caller = ("%s:%d"):format(frame.source:sub(2), frame.currentline), getinfo(level + 1, "S")
      -- A function is named after its caller's variable, and the runtime's mean nothing to a user.
      local name = caller and not is_runtime(caller) and frame.name
      origin.line = origin[1] and origin.line or place .. ": "
      origin[#origin + 1] = #origin == MAX_FRAMES and "..." or place .. (name and " in " .. name or "")
    end
  end
  origin.thread = running()
  return origin
end

---Whether a message already names a file and line.
---@param message string
---@return boolean
function M.has_line(message)
  return message:find("^[^\n]-%.lua:%d+: ") ~= nil
end

---Raises again what the handler returned, and keeps its frames.
---@param raised any
function M.pass_on(raised)
  error(raised, 0)
end

---A message handler. A message gains the line; a table stays as it is, for `describe`.
---@param raised any
---@return any
function M.handler(raised)
  local passed_on = (getinfo(3, "f") or {}).func == M.pass_on
  if type(raised) == "table" then
    -- A script may raise what `ctx:try` gave it, or one table in every pass.
    local known = of_tables[raised]
    of_tables[raised] = trace(known and (passed_on or known.thread == running()) and known or nil)
    return raised
  end
  local message = tostring(raised)
  local located = M.has_line(message) and not message:find("^moonloop/")
  local origin = trace(passed_on and of_messages[message] or nil)
  message = located and message or origin.line .. message:gsub("^moonloop/[^:]*:%d+: ", "")
  if messages == MAX_MESSAGES then
    of_messages, messages = {}, 0
  end
  of_messages[message], messages = origin, messages + 1
  return message
end

---@param raised any what the handler returned
---@return string
function M.describe(raised)
  return (of_tables[raised] and of_tables[raised].line or "") .. errors.describe(raised)
end

---Such as "lib/a.lua:3 in port <- web.lua:10". Nil if that would tell no more than the message does.
---@param raised any what the handler returned
---@return string?
function M.traceback(raised)
  local origin = of_tables[raised] or of_messages[raised]
  local adds = origin and (origin[2] or not M.describe(raised):find(origin.line, 1, true))
  return adds and table.concat(origin, " <- ") or nil
end

---Where a function was written, for an error that has lost its line to a tail call.
---@param fn function
---@return string
function M.definition(fn)
  local info = getinfo(fn, "S")
  return ("%s:%d: "):format(info.source:gsub("^@", ""), info.linedefined)
end

return M
