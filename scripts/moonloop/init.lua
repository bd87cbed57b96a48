-- What every script requires. Its types are in types.lua.
local errors = require("moonloop.internal.errors")
local system = require("moonloop.internal.system")
local tables = require("moonloop.internal.tables")

---@type ml.Moonloop
return {
  controller = function(declaration)
    if type(declaration) ~= "table" then
      error("moonloop.controller takes a table of declarations", 2)
    end
    return declaration
  end,
  sorted_pairs = tables.sorted_pairs,
  copy = tables.copy,
  equal = tables.equal,
  error = errors.new,
  getenv = function(name)
    return system.getenv(name)
  end,
  read_file = system.read_file,
  redact = system.redact,
}
