-- Everything that can be found wrong with scripts without a cluster.
local calls = require("cli.check.calls")
local characters = require("cli.check.characters")
local crd_files = require("supervisor.sources.crds")
local crds = require("moonloop.testing.crds")
local ejected = require("supervisor.sources.ejected")
local failure = require("supervisor.failure")
local globals = require("cli.check.globals")
local kinds = require("cli.check.kinds")
local script = require("supervisor.script")
local sources = require("supervisor.sources")
local suggest = require("moonloop.internal.util.suggest")
local tables = require("moonloop.internal.util.tables")

local M = {}

---Each starts with a file and a line, where there are any.
---@class cli.Findings
---@field errors string[]
---@field warnings string[]

local BUSTED = [[
  after_each assert before_each context describe expose finally insulate it lazy_setup lazy_teardown match
  mock pending randomize setup spec spy strict_setup strict_teardown stub teardown test
]]

local LIST_GLOBALS = [[for name in pairs(_G) do names[name] = "" end]]
local LIST_CALLS = [[
  local ctx = require("moonloop.internal.ctx").members
  local log = getmetatable(require("moonloop.internal.ctx.logging").new())
  local objects = { ["ctx:"] = ctx, ["ctx.store:"] = ctx.store, ["ctx.log:"] = log }
  objects["cluster:"] = require("moonloop.internal.ctx.remote").calls
  for object, members in pairs(objects) do
    for name, member in pairs(members) do names[object .. name] = type(member) == "function" and "" or nil end
  end
]]

---Asks a sandbox, so that this cannot drift from what it offers.
---@param listing string Lua that adds to `names`
---@return table<string, any>
local function ask_sandbox(listing)
  local text = "local names = {} %s return { hooks = names, reconcilers = { { reconcile = print } } }"
  local overlay = { globals = { path = "globals.lua", text = text:format(listing) } }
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
---@param source supervisor.Source
---@param defined table<string, any>
local function check_source(errors, source, defined)
  local line, character = characters.first(source.text)
  if line then
    return add(errors, ("%s:%d: %s stands in the code: type it afresh"):format(source.path, line, character))
  end
  local chunk = load(source.text, "@" .. source.path, "t")
  if not chunk then
    return add(errors, sources.syntax_error(source))
  end
  for _, read in ipairs(globals.undefined(chunk, defined)) do
    local nearest = #read.name > 3 and suggest.nearest(read.name, tables.sorted_keys(defined))
    local hint = _G[read.name] and ", which the sandbox hides"
      or nearest and suggest.hint(read.name, { nearest })
      or ""
    add(errors, ("%s:%d: undefined global %s%s"):format(source.path, read.line, read.name, hint))
  end
end

---For a module that nothing mentions: a misnamed file would otherwise be ignored in silence.
---@param findings cli.Findings
---@param overlay supervisor.Overlay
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
  if not module:find(".", 1, true) and module ~= "lib" then
    local why = "its name must be at most 63 letters, digits and inner dashes"
    return add(findings.warnings, ("%s:1: this cannot be a controller: %s"):format(path, why))
  end
  local known = tables.sorted_keys(builtin)
  for _, controller in ipairs(controllers) do
    table.insert(known, controller .. ".hooks")
  end
  local nearest = suggest.nearest(module, known)
  local hint = nearest and suggest.hint(module, { nearest }) or ""
  add(findings.warnings, ("%s:1: nothing requires the module %s%s"):format(path, module, hint))
end

---@param findings cli.Findings
---@param folder? string
---@return table[] definitions
local function check_crds(findings, folder)
  local definitions, err, paths = crd_files.of_scripts(folder)
  add(findings.errors, err)
  for _, crd in ipairs(definitions or {}) do
    local refusal, unknown = crds.faults(crd)
    add(findings.errors, refusal and ("%s: %s"):format(assert(paths)[crd], refusal))
    add(findings.warnings, unknown and ("%s: %s"):format(assert(paths)[crd], unknown))
  end
  return definitions or {}
end

---@class cli.CheckOptions
---@field folder? string of the scripts, whose CRDs count too
---@field overlay supervisor.Overlay
---@field setup supervisor.Setup
---@field controllers string[] those to load
---@field specs? supervisor.Source[]

---Raises a usage failure for a bad setting.
---@param options cli.CheckOptions
---@return cli.Findings
function M.collect(options)
  local overlay, findings = options.overlay, { errors = {}, warnings = {} }
  local in_sandbox, in_specs = ask_sandbox(LIST_GLOBALS), spec_globals()
  local offered, own = ask_sandbox(LIST_CALLS), {}
  for module, source in pairs(overlay) do
    own[module] = sources.is_own_code(overlay, module) and source or nil
  end
  for module, source in tables.sorted_pairs(own) do
    check_source(findings.errors, source, in_sandbox)
    for _, finding in ipairs(calls.unknown(source, offered, overlay)) do
      add(findings.errors, finding)
    end
    if
      not (
        sources.is_mentioned(overlay, module)
        or module:find("^lib%.") and sources.is_mentioned(options.specs or {}, module)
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
  local definitions = check_crds(findings, options.folder)
  for _, name in ipairs(options.controllers) do
    local loaded, err, partial = options.setup:load(name, overlay, nil, { lenient = true })
    if loaded then
      loaded:close()
      for _, problem in ipairs(kinds.check(loaded.manifest, definitions)) do
        add(findings.errors, ("%s: %s"):format(assert(sources.find(overlay, name)).path, problem))
      end
    elseif partial and partial.usage then
      error(failure.usage(tostring(err)))
    elseif
      overlay[name]
      and not overlay[name].text:find("reconcile")
      and sources.is_mentioned(overlay, name)
    then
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
