-- ctx.log, and where a script's log records go.
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local json = require("moonloop.json")

local M = {}

---@param value any
---@return any
local function loggable(value)
  if type(value) == "table" and errors.is(value) then
    return tostring(value)
  elseif pcall(json.encode, value) then
    return value
  end
  return (tostring(value):gsub("[\128-\255]", "?"))
end

---@param level ml.internal.Level
---@param message any
---@param fields table
function M.write(level, message, fields)
  local input = controller.input
  if input.capture_logs then
    local record = { type = "log", level = level, message = loggable(tostring(message)), fields = fields }
    pcall(core.note, json.encode(record))
  elseif not input.rehearsal then
    core.log(level, errors.describe(message), json.encode(fields))
  end
end

local Log = {}
Log.__index = Log

for _, level in ipairs({ "debug", "info", "warn", "error" }) do
  Log[level] = function(self, message, fields)
    if getmetatable(self) ~= Log then
      error(("call it with a colon: ctx.log:%s(message)"):format(level), 0)
    elseif not (controller.input.capture_logs or core.log_enabled(level)) then
      return
    end
    local all = { controller = controller.name, reconciler = self.reconciler, object = self.object }
    for key, value in
      pairs(type(fields) == "table" and not errors.is(fields) and fields or { value = fields })
    do
      all[tostring(key)] = loggable(value)
    end
    M.write(level, message, all)
  end
end

---@param reconciler string
---@param object? string
---@return ml.Log
function M.new(reconciler, object)
  return setmetatable({ reconciler = reconciler, object = object }, Log)
end

return M
