-- The first Lua to run: makes the built-in modules loadable, then runs the command asked for.
local native = require("host.native")

---@param module string
---@return function|string
local function search_builtin(module)
  local path = module:gsub("%.", "/")
  return native.load_builtin("runtime/" .. path .. ".lua")
    or native.load_builtin("scripts/" .. path .. ".lua")
    or native.load_builtin("scripts/" .. path .. "/init.lua")
    or "\n\tno built-in module '" .. module .. "'"
end
table.insert(package.loaders, 2, search_builtin)

return require("cli.commands").main(...)
