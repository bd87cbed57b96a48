-- Finds the command, parses its flags, and turns its failure into one line and an exit code.
local failure = require("supervisor.failure")
local flags = require("cli.flags")
local native = require("supervisor.native")
local suggest = require("moonloop.internal.util.suggest")
local tables = require("moonloop.internal.util.tables")

---What each file runtime/cli/NAME.lua returns.
---@class cli.Command
---@field summary string one line
---@field flags cli.Flag[]
---@field arguments? string their names in the usage line; without it, the command takes none
---@field passthrough? boolean unknown flags join the arguments, in order
---@field more_help? fun(options: table): string
---@field run async fun(options: table, arguments: string[]): integer? the exit code; nil is 0

local M = {}

---In the order of the help.
M.NAMES = {
  "run",
  "check",
  "test",
  "new",
  "types",
  "eject",
  "diff",
  "record",
  "push",
  "status",
  "rollback",
  "rbac",
  "uninstall",
  "explain",
  "completion",
  "man",
}

---@return string
local function overview()
  local lines = { "Usage: moonloop COMMAND [FLAGS]", "", "Runs Kubernetes controllers written in Lua.", "" }
  for _, name in ipairs(M.NAMES) do
    lines[#lines + 1] = ("  %-10s %s"):format(name, require("cli." .. name).summary)
  end
  lines[#lines + 1] = "\n`moonloop COMMAND --help` lists its flags. `moonloop --version` prints the version."
  return table.concat(lines, "\n") .. "\n"
end

---@param name string
---@return cli.Command
local function find(name)
  if not tables.index_of(M.NAMES, name) then
    error(failure.usage(("unknown command %q%s"):format(name, suggest.hint(name, M.NAMES))))
  end
  return require("cli." .. name)
end

---@async
---@param argv string[]
---@return integer?
local function dispatch(argv)
  local name = argv[1]
  if name == "help" and argv[2] then
    name, argv = argv[2], { argv[2], "--help" }
  end
  if not name then
    io.stderr:write(overview())
    return 2
  elseif name == "--help" or name == "-h" or name == "help" then
    io.stdout:write(overview())
    return 0
  elseif name == "--version" or name == "version" then
    io.stdout:write("moonloop ", native.version, "\n")
    return 0
  end
  local command = find(name)
  local options, arguments = flags.parse(command, { unpack(argv, 2) })
  if options.help then
    io.stdout:write(flags.help(name, command), command.more_help and command.more_help(options) or "")
    return 0
  end
  return command.run(options, arguments)
end

---@async
---@param argv string[]
---@return integer
function M.main(argv)
  local ok, result = xpcall(dispatch, failure.trace, argv)
  io.stdout:flush()
  if ok then
    return result or 0
  end
  io.stderr:write("moonloop: ", native.redact(tostring(result)), "\n")
  return failure.code(result)
end

return M
