-- moonloop man
local commands = require("cli.commands")
local flags = require("cli.flags")
local native = require("supervisor.native")

local INTRODUCTION = [[
.SH NAME
moonloop \- run Kubernetes controllers written in Lua
.SH SYNOPSIS
.B moonloop
.I COMMAND
.RI [ FLAGS ]
.SH DESCRIPTION
A controller is a Lua script. Those built in can be overlaid, module by module, from a folder or a ConfigMap.
An edit takes effect in the running process, and a broken one is refused.
.PP
.B moonloop run \-\-help
also lists each controller's settings and hooks.
.SH COMMANDS
]]

local CLOSING = [[
.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for bad usage.
.SH ENVIRONMENT
.TP
.B KUBECONFIG
The kubeconfig files, separated by colons.
.SH SEE ALSO
The manual, in
.I share/doc/moonloop
under the prefix that moonloop is installed in.
]]

---@param text string
---@return string
local function roff(text)
  return "\\&" .. text:gsub("\\", "\\e"):gsub("%-", "\\-")
end

---@param name string
---@return string
local function section(name)
  local command = require("cli." .. name)
  local lines = {
    ".SS " .. roff(("moonloop %s %s"):format(name, command.arguments or "")),
    roff(command.summary:gsub("^%l", string.upper) .. "."),
  }
  for _, flag in ipairs(command.flags) do
    local value = flag.value and " \\fI" .. roff(flag.value) .. "\\fR" or ""
    lines[#lines + 1] = (".TP\n\\fB%s\\fR%s\n%s"):format(
      roff("--" .. flag.name),
      value,
      roff(flags.describe(flag))
    )
  end
  return table.concat(lines, "\n") .. "\n"
end

---@type cli.Command
return {
  summary = "print the man page, for `man -l -`",
  flags = {},
  run = function()
    io.stdout:write(('.TH MOONLOOP 1 "" "moonloop %s"\n'):format(native.version), INTRODUCTION)
    for _, name in ipairs(commands.NAMES) do
      io.stdout:write(section(name))
    end
    io.stdout:write(CLOSING)
  end,
}
