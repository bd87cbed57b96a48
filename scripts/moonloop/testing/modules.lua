-- Modules that a spec lays over the scripts: source text, or a function whose body is that text.
local json = require("moonloop.json")
local tables = require("moonloop.internal.tables")

local M = {}

---An expression that gives the same value in the controller's state.
---@param name string
---@param value any
---@return string
local function carry_over(name, value)
  for module, loaded in pairs(package.loaded) do
    if loaded == value and type(value) == "table" then
      return ("require(%q)"):format(module)
    end
  end
  local ok, text = pcall(json.encode, value)
  if not ok then
    error(("a module runs in the controller's own state, so it cannot use the spec's `%s`"):format(name), 0)
  end
  return value == nil and "nil" or ('require("moonloop.json").decode(%q)'):format(text)
end

---@type table<string, string[]>
local lines_by_path = {}

---@param path string
---@return string[]
local function lines_of(path)
  if not lines_by_path[path] then
    local lines = {}
    for line in io.lines(path) do
      lines[#lines + 1] = line
    end
    lines_by_path[path] = lines
  end
  return lines_by_path[path]
end

---The body keeps its file and line numbers, so that errors point into the spec.
---@param fn function
---@return host.Source
local function from_function(fn)
  local info = debug.getinfo(fn, "Su")
  local path, first, last = info.source:match("^@(.*)"), info.linedefined, info.lastlinedefined
  local lines = path and lines_of(path)
  if not (lines and lines[first]:find("%(%)%s*$") and lines[last]:find("^%s*end")) then
    error("write a module's function with `function()` ending its first line, and `end` starting its last", 0)
  end
  local parts = {}
  for i = 1, info.nups do
    local name, value = debug.getupvalue(fn, i)
    parts[i] = ("local %s = %s;"):format(name, carry_over(name, value))
  end
  parts[#parts + 1] = ("\n"):rep(first) .. table.concat(lines, "\n", first + 1, last - 1)
  return { path = path, text = table.concat(parts) }
end

---@param overlay host.Overlay
---@param modules? table<string, string|function>
---@return host.Overlay
function M.lay_over(overlay, modules)
  local result = tables.shallow(overlay)
  for name, module in pairs(modules or {}) do
    if type(module) == "function" then
      result[name] = from_function(module)
    elseif type(module) == "string" then
      result[name] = { path = name:gsub("%.", "/") .. ".lua", text = module }
    else
      error(("modules[%q] must be source text or a function"):format(name), 0)
    end
  end
  return result
end

return M
