-- Everything that can be found wrong with scripts without a cluster.
local ejected = require("host.ejected")
local failure = require("host.failure")
local globals = require("cli.check.globals")
local script = require("host.script")
local sources = require("host.sources")
local suggest = require("moonloop.internal.suggest")
local tables = require("moonloop.internal.tables")

local M = {}

---Each starts with a file and a line, where there are any.
---@class cli.Findings
---@field errors string[]
---@field warnings string[]

local BUSTED = [[
  after_each assert before_each context describe expose finally insulate it lazy_setup lazy_teardown match
  mock pending randomize setup spec spy strict_setup strict_teardown stub teardown test
]]

---Asks a sandbox, so that this cannot drift from what it offers.
---@return table<string, any>
local function sandbox_globals()
  local text = [[
    local names = {}
    for name in pairs(_G) do names[name] = "" end
    return { hooks = names, reconcilers = { { reconcile = print } } }
  ]]
  local overlay = { globals = { path = "globals.lua", text = text } }
  local probe = assert(script.load({ overlay = overlay, input = { name = "globals" } }))
  probe:close()
  return probe.manifest.hooks
end

---@return table<string, any>
local function spec_globals()
  local names = tables.shallow(_G)
  for name in BUSTED:gmatch("%S+") do
    names[name] = true
  end
  return names
end

---@param list string[]
---@param finding string?
local function add(list, finding)
  list[#list + 1] = not tables.index_of(list, finding) and finding or nil
end

---@param errors string[]
---@param source host.Source
---@param defined table<string, any>
local function check_source(errors, source, defined)
  local chunk, err = load(source.text, "@" .. source.path, "t")
  if not chunk then
    return add(
      errors,
      source.text:byte() == 27 and source.path .. ":1: bytecode cannot be loaded, only Lua source" or err
    )
  end
  for _, read in ipairs(globals.undefined(chunk, defined)) do
    local nearest = #read.name > 3 and suggest.nearest(read.name, tables.sorted_keys(defined))
    local hint = _G[read.name] and ", which the sandbox hides"
      or nearest and suggest.hint(read.name, { nearest })
      or ""
    add(errors, ("%s:%d: undefined global %s%s"):format(source.path, read.line, read.name, hint))
  end
end

---@param texts table<any, host.Source>
---@param module string
---@return boolean
local function is_mentioned(texts, module)
  local quoted = "[\"']" .. module:gsub("%p", "%%%0"):gsub("%%%.", "[./]") .. "[\"']"
  for _, source in pairs(texts) do
    if source.text:find(quoted) then
      return true
    end
  end
  return false
end

---For a module that nothing mentions: a misnamed file would otherwise be ignored in silence.
---@param findings cli.Findings
---@param overlay host.Overlay
---@param module string
local function check_name(findings, overlay, module)
  local path, owner = overlay[module].path, module:match("^([^.]+)%.hooks$")
  local controllers, builtin = sources.all_controllers(overlay), sources.builtin_modules()
  if builtin[module] or tables.index_of(controllers, owner or module) then
    return
  elseif owner and owner ~= "lib" then
    local hint = suggest.hint(owner, controllers)
    return add(findings.errors, ("%s:1: no controller %s offers these hooks%s"):format(path, owner, hint))
  end
  local known = tables.sorted_keys(builtin)
  for _, controller in ipairs(controllers) do
    table.insert(known, controller .. ".hooks")
  end
  local nearest = suggest.nearest(module, known)
  local hint = nearest and suggest.hint(module, { nearest }) or ""
  add(findings.warnings, ("%s:1: nothing requires the module %s%s"):format(path, module, hint))
end

---@class cli.CheckOptions
---@field overlay host.Overlay
---@field setup host.Setup
---@field controllers string[] those to load
---@field specs? host.Source[]

---Raises a usage failure for a bad setting.
---@param options cli.CheckOptions
---@return cli.Findings
function M.collect(options)
  local overlay, findings = options.overlay, { errors = {}, warnings = {} }
  local in_sandbox, in_specs = sandbox_globals(), spec_globals()
  for module, source in tables.sorted_pairs(overlay) do
    check_source(findings.errors, source, in_sandbox)
    if
      not (
        is_mentioned(overlay, module) or module:find("^lib%.") and is_mentioned(options.specs or {}, module)
      )
    then
      check_name(findings, overlay, module)
    end
    local stale = ejected.staleness(source.text)
    add(findings.warnings, stale and source.path .. ":1: " .. stale)
  end
  for _, source in ipairs(options.specs or {}) do
    check_source(findings.errors, source, in_specs)
  end
  for _, name in ipairs(options.controllers) do
    local loaded, err, partial = options.setup:load(name, overlay, nil, { lenient = true })
    if loaded then
      loaded:close()
    elseif partial and partial.usage then
      error(failure.usage(tostring(err)))
    elseif overlay[name] and not overlay[name].text:find("reconcile") and is_mentioned(overlay, name) then
      add(
        findings.errors,
        ("%s:1: this is not a controller; shared modules go in lib/"):format(overlay[name].path)
      )
    else
      add(findings.errors, err)
    end
  end
  return findings
end

return M
