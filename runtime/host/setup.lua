-- What the flags say about how to load each controller: its settings, namespaces and limits.
local failure = require("host.failure")
local files = require("host.files")
local json = require("moonloop.json")
local script = require("host.script")
local sources = require("host.sources")
local suggest = require("moonloop.internal.suggest")
local tables = require("moonloop.internal.tables")

---@class host.Setup
---@field set table<string, table<string, string>> by controller
---@field config table<string, table<string, any>> by controller
---@field config_path? string
---@field namespaces? string[]
---@field limits host.Limits
local Setup = {}
Setup.__index = Setup

local M = {}

---@param assignments string[]
---@return table<string, table<string, string>>
local function parse_assignments(assignments)
  local set = {}
  for _, assignment in ipairs(assignments) do
    local name, key, value = assignment:match("^([^.=]+)%.([^=]+)=(.*)$")
    if not name then
      error(failure.usage(("--set takes NAME.KEY=VALUE, not %q"):format(assignment:match("^[^=]*=?"))))
    elseif not pcall(json.encode, assignment) then
      error(failure.usage(("--set %s.%s: the value is not UTF-8"):format(name, key)))
    end
    set[name] = set[name] or {}
    set[name][key] = value
  end
  return set
end

---@param path string
---@return table<string, table<string, any>>
local function read_config(path)
  local text = failure.check(files.read(path, sources.MAX_FILE))
  local documents, err = require("moonloop.internal.yaml").decode_strict(text)
  if not documents then
    error(failure.usage(("%s: %s"):format(path, err and err.message)))
  end
  local config = documents[1] or {}
  if #documents > 1 or json.type(config) ~= "object" then
    error(failure.usage(path .. ": expected one document, with each controller's name and then its settings"))
  end
  for name, settings in pairs(config) do
    if name:find("^%.") then
      -- A place for anchors. No controller's name has a dot.
      config[name] = nil
    elseif settings == json.null then
      config[name] = {}
    elseif json.type(settings) ~= "object" then
      error(failure.usage(("%s: %s must be followed by its settings, each as KEY: VALUE"):format(path, name)))
    end
  end
  return config
end

---Raises a usage failure on a malformed --set or --config.
---@param options table the parsed flags
---@return host.Setup
function M.from_flags(options)
  return setmetatable({
    set = parse_assignments(options.set or {}),
    config = options.config and read_config(options.config) or {},
    config_path = options.config,
    namespaces = options.namespace,
    limits = {
      memory = options.script_memory or script.LIMITS.memory,
      cpu = options.script_cpu or script.LIMITS.cpu,
      jit = options.jit,
    },
  }, Setup)
end

---Raises a usage failure for settings that are meant for no controller. One file may configure more
---controllers than are in use.
---@param names string[] those in use
---@param overlay host.Overlay
function Setup:check_names(names, overlay)
  for name in tables.sorted_pairs(self.set) do
    if not tables.index_of(names, name) then
      error(
        failure.usage(
          ("--set: %s is not among the controllers in use%s"):format(name, suggest.hint(name, names))
        )
      )
    end
  end
  local known = sources.all_controllers(overlay)
  for name in tables.sorted_pairs(self.config) do
    if not tables.index_of(known, name) then
      error(
        failure.usage(
          ("%s: there is no controller %q%s"):format(self.config_path, name, suggest.hint(name, known))
        )
      )
    end
  end
end

---@param name string
---@param overlay host.Overlay
---@param engine? host.Engine
---@param mode? table more of ml.internal.Input, such as `lenient` or `rehearsal`
---@return host.Script?
---@return string? error
---@return ml.internal.Manifest? partial
function Setup:load(name, overlay, engine, mode)
  local input = tables.shallow(mode)
  input.name, input.set, input.settings, input.namespaces =
    name, self.set[name], self.config[name], self.namespaces
  return script.load({ engine = engine, overlay = overlay, input = input, limits = self.limits })
end

---As `load`, but raises a failure.
---@param name string
---@param overlay host.Overlay
---@param engine? host.Engine
---@param mode? table
---@return host.Script
function Setup:require(name, overlay, engine, mode)
  local loaded, err, partial = self:load(name, overlay, engine, mode)
  return loaded or error((partial and partial.usage and failure.usage or failure.new)(tostring(err)))
end

return M
