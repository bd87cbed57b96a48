-- moonloop check: loads and validates scripts, with no cluster.
local failure = require("host.failure")
local files = require("host.files")
local findings = require("cli.check.findings")
local flags = require("cli.flags")
local native = require("host.native")
local setups = require("host.setup")
local sources = require("host.sources")

local MAX_DEPTH = 16

---Adds every Lua file under spec/, and every NAME_spec.lua elsewhere.
---@param root string
---@param prefix string
---@param specs host.Source[]
---@return host.Source[]
local function find_specs(root, prefix, specs)
  local names = select(2, prefix:gsub("/", "")) < MAX_DEPTH and native.scandir(root .. "/" .. prefix) or {}
  table.sort(names)
  for _, name in ipairs(names) do
    local relative = prefix .. name
    local path = root == "." and relative or root .. "/" .. relative
    local info = not name:find("^[.#]") and native.stat(path) or {}
    if info.type == "folder" then
      find_specs(root, relative .. "/", specs)
    elseif info.type == "file" and (relative:find("^spec/.*%.lua$") or name:find("_spec%.lua$")) then
      specs[#specs + 1] = { path = path, text = failure.check(files.read(path)) }
    end
  end
  return specs
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@type cli.Command
return {
  summary = "load and validate scripts, with no cluster",
  flags = { flags.common.scripts, flags.common.controllers, flags.common.set, flags.common.config },
  run = function(options)
    local overlay = failure.check(sources.from_folder(options.scripts))
    local setup, controllers =
      setups.from_flags(options), options.controllers or sources.all_controllers(overlay)
    setup:check_names(controllers, overlay)
    local specs = options.scripts and find_specs(options.scripts:match("^(.-)/*$"), "", {})
    local found =
      findings.collect({ overlay = overlay, setup = setup, controllers = controllers, specs = specs })

    for _, warning in ipairs(found.warnings) do
      io.stderr:write("warning: ", warning, "\n")
    end
    for _, problem in ipairs(found.errors) do
      io.stderr:write(native.redact(problem), "\n")
    end
    failure.check(#found.errors == 0, counted(#found.errors, "error"))
    local warnings = found.warnings[1] and ", with " .. counted(#found.warnings, "warning") or ""
    io.stdout:write("ok: ", table.concat(controllers, ", "), warnings, "\n")
  end,
}
