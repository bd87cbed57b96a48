-- One version of one controller's scripts, loaded in a sandbox of its own.
local json = require("moonloop.json")
local native = require("host.native")
local sources = require("host.sources")
local suggest = require("moonloop.internal.suggest")
local tables = require("moonloop.internal.tables")

---@class host.Script
---@field name string
---@field handle host.ScriptHandle
---@field manifest ml.internal.Manifest
---@field overlay host.Overlay
local Script = {}
Script.__index = Script

local M = {}

---@type host.Limits
M.LIMITS = { memory = 128 * 2 ^ 20, cpu = 1 }

---@class host.LoadOptions
---@field engine? host.Engine without one, the scripts can only be inspected
---@field overlay host.Overlay
---@field input ml.internal.Input
---@field limits? host.Limits

---@param options host.LoadOptions
---@return host.Script?
---@return string? error with file and line, where there are any
---@return ml.internal.Manifest? partial what is known despite the error
function M.load(options)
  local name, overlay = options.input.name, options.overlay
  local known = sources.all_controllers(overlay)
  if not tables.index_of(known, name) then
    return nil, ("there is no controller %q%s"):format(name, suggest.hint(name, known))
  end
  local handle, text =
    native.load_script(options.engine, overlay, json.encode(options.input), options.limits or M.LIMITS)
  if not handle then
    return nil, text
  end
  local manifest = json.decode(text)
  if manifest.error then
    handle:close()
    return nil, manifest.error, manifest
  end
  return (setmetatable({ name = name, handle = handle, manifest = manifest, overlay = overlay }, Script))
end

---Starts its watches, sharing those that are open already.
---@return host.Script self
function Script:open()
  assert(self.handle:open(json.encode(self.manifest.plan)))
  return self
end

---A controller that runs it keeps it alive for as long as that needs to.
function Script:close()
  self.handle:close()
end

---The watch that most stands in its way: a failing one, or else one that has not listed.
---@return host.WatchState? watch
---@return boolean listed all have, at least once
function Script:obstacle()
  local worst, listed = nil, true
  for _, watch in ipairs(self.handle:watches()) do
    listed = listed and watch.listed
    if
      watch.trouble and not (worst and worst.trouble and not worst.listed) or not watch.listed and not worst
    then
      worst = watch
    end
  end
  return worst, listed
end

---Waits until its watches have listed. It gives up at once on one that is forbidden or not served.
---@async
---@param timeout number
---@return string? error
function Script:await_lists(timeout)
  local deadline, pause = native.monotonic() + timeout, 0.001
  while true do
    local watch, listed = self:obstacle()
    if listed or not watch then
      return nil
    elseif not watch.listed and watch.trouble and watch.status >= 400 and watch.status <= 404 then
      return ("cannot watch %s: %s"):format(watch.kind, watch.trouble)
    elseif native.monotonic() > deadline then
      return ("%s was not listed within %g s: %s"):format(watch.kind, timeout, watch.trouble or "no answer")
    end
    native.sleep(pause)
    pause = math.min(pause * 1.5, 0.05)
  end
end

---Whether it has loaded that module, or may yet.
---@param module string
---@return boolean
function Script:uses(module)
  local asked = self.handle:modules()
  if asked[module] or module:sub(1, #self.name + 1) == self.name .. "." then
    return true
  end
  for other in pairs(asked) do
    local source = not other:find("^moonloop") and sources.find(self.overlay, other)
    if source and source.text:find("require%s*%(?%s*[\"']" .. module:gsub("%p", "%%%0") .. "[\"']") then
      return true
    end
  end
  return false
end

return M
