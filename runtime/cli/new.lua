-- moonloop new: starts a controller, with its spec and the editor's set-up.
local failure = require("host.failure")
local files = require("host.files")
local flags = require("cli.flags")
local native = require("host.native")
local sources = require("host.sources")

-- Folders that hold no controller, and modules that `require` already knows.
local RESERVED = " lib spec moonloop cjson bit coroutine debug ffi io jit math os package string table "
local MAX_NAME = 63

---@param name string
---@param folder string
local function check_name(name, folder)
  if #name > MAX_NAME or not name:find("^[a-z][a-z0-9-]*$") or name:find("-$") then
    local rule = "lower-case letters, digits and inner dashes, starting with a letter"
    error(failure.usage(("%q cannot name a controller: use up to %d %s"):format(name, MAX_NAME, rule)))
  elseif RESERVED:find(" " .. name .. " ", 1, true) then
    error(failure.usage(("%q cannot name a controller: it is reserved"):format(name)))
  elseif sources.builtin_modules()[name] then
    error(failure.new(("%s is built in: choose another name, or `moonloop eject %s`"):format(name, name)))
  end
  local existing = native.stat(folder) and failure.check(sources.from_folder(folder))[name]
  failure.check(not existing, existing and existing.path .. " already exists")
end

---@param path string
---@param template string
---@param name string
local function write_template(path, template, name)
  local text = assert(native.builtin("runtime/cli/templates/" .. template))
  failure.check(files.write(path, (text:gsub("NAME", name))))
  io.stdout:write("wrote ", path, "\n")
end

---The library's annotated source, from which lua-language-server learns its types.
---@param folder string
local function write_library(folder)
  for _, embedded in ipairs(native.builtin_paths()) do
    local path = embedded:match("^scripts/(moonloop/.*)") or embedded:match("^scripts/(lib/.*)")
    if path then
      failure.check(files.write(folder .. "/.moonloop/library/" .. path, assert(native.builtin(embedded))))
    end
  end
  io.stdout:write("wrote ", folder, "/.moonloop/library/ (types for the editor)\n")
end

---@type cli.Command
return {
  summary = "start a controller, with a passing spec",
  arguments = "NAME",
  flags = { flags.required(flags.common.scripts) },
  run = function(options, arguments)
    if #arguments ~= 1 then
      error(failure.usage("new takes one NAME, such as `moonloop new greeter --scripts .`"))
    end
    local name, folder = arguments[1], options.scripts:match("^(.-)/*$")
    check_name(name, folder)
    local spec = ("%s/spec/%s_spec.lua"):format(folder, name)
    failure.check(not native.stat(spec), spec .. " already exists")

    write_template(("%s/%s.lua"):format(folder, name), "controller.lua", name)
    write_template(spec, "controller_spec.lua", name)
    if native.stat(folder .. "/.luarc.json") then
      io.stdout:write(
        "kept ",
        folder,
        '/.luarc.json: its "workspace.library" should hold .moonloop/library\n'
      )
    else
      write_template(folder .. "/.luarc.json", "luarc.json", name)
    end
    write_library(folder)
    io.stdout:write(("\nNext:\n  moonloop test --scripts %s\n"):format(options.scripts))
    io.stdout:write(("  moonloop run --controllers %s --scripts %s\n"):format(name, options.scripts))
  end,
}
