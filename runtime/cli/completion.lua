-- moonloop completion
local commands = require("cli.commands")
local failure = require("supervisor.failure")
local sources = require("supervisor.sources")

---What may follow a flag, or stand as an argument. With neither field, nothing is offered.
---@class cli.Offer
---@field words? string separated by spaces
---@field path? "file"|"folder"

local SHELLS = { "bash", "zsh", "fish" }

---@param placeholder? string as the help has it
---@param choices? string[]
---@return cli.Offer
local function offer(placeholder, choices)
  choices = choices or placeholder == "SHELL" and SHELLS or nil
  local file = placeholder == "FILE" or (placeholder or ""):find("PATH")
  return {
    words = choices and table.concat(choices, " "),
    path = placeholder == "DIR" and "folder" or file and "file" or nil,
  }
end

---@param flag cli.Flag
---@return cli.Offer
local function offer_after(flag)
  return offer(flag.value, flag.name == "controllers" and sources.all_controllers({}) or flag.choices)
end

---@param text string
---@return string
local function quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

---Joins the lines that `describe` adds for each command.
---@param describe fun(lines: string[], name: string, command: cli.Command)
---@return string
local function each_command(describe)
  local lines = {}
  for _, name in ipairs(commands.NAMES) do
    describe(lines, name, require("cli." .. name))
  end
  return table.concat(lines, "\n")
end

local BASH = [[
_moonloop() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} words='' path=''
  # Bash makes three words of --flag=value.
  if [ "$word" = = ]; then word=; elif [ "$before" = = ]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  if ((COMP_CWORD == 1)); then
    words='%s --help --version'
  else
    case "${COMP_WORDS[1]} $before $word" in
%s
    esac
  fi
  if [ -n "$path" ]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$path" -- "$word")
  else
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  fi
}
complete -F _moonloop moonloop
]]

---@return string
local function bash()
  local function case(pattern, offered)
    local path = ({ file = "-f", folder = "-d" })[offered.path]
    return ("    %s*) %s ;;"):format(
      quote(pattern),
      path and "path=" .. path or "words=" .. quote(offered.words or "")
    )
  end
  local cases = each_command(function(lines, name, command)
    local words = { "--help" }
    for _, flag in ipairs(command.flags) do
      words[#words + 1] = "--" .. flag.name
      lines[#lines + 1] = flag.value and case(("%s --%s "):format(name, flag.name), offer_after(flag))
    end
    local pattern = command.arguments and ("'%s '*' -'*"):format(name) or ("'%s '*"):format(name)
    lines[#lines + 1] = ("    %s) words=%s ;;"):format(pattern, quote(table.concat(words, " ")))
    lines[#lines + 1] = command.arguments and case(name .. " ", offer(command.arguments))
  end)
  return BASH:format(table.concat(commands.NAMES, " "), cases)
end

local ZSH = [[
#compdef moonloop
if ((CURRENT == 2)); then
  local -a subcommands=(
%s
  )
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
%s
esac
]]

---@return string
local function zsh()
  local function action(placeholder, offered)
    local paths = { file = "_files", folder = "_files -/" }
    local how = offered.words and "(" .. offered.words .. ")" or paths[offered.path] or " "
    return (":%s:%s"):format(placeholder:gsub(":", "\\:"), how)
  end
  local summaries = each_command(function(lines, name, command)
    lines[#lines + 1] = "    " .. quote(name .. ":" .. command.summary)
  end)
  local cases = each_command(function(lines, name, command)
    local specs = { name .. ") _arguments --help" }
    for _, flag in ipairs(command.flags) do
      local spec = (flag.repeated and "*--" or "--") .. flag.name .. (flag.value and "=" or "")
      local help = "[" .. flag.help:gsub("[][:\\]", "\\%0") .. "]"
      specs[#specs + 1] = quote(spec .. help .. (flag.value and action(flag.value, offer_after(flag)) or ""))
    end
    specs[#specs + 1] = command.arguments
      and quote("*" .. action(command.arguments, offer(command.arguments)))
    lines[#lines + 1] = table.concat(specs, " \\\n  ") .. " ;;"
  end)
  return ZSH:format(summaries, cases)
end

---@return string
local function fish()
  local function action(offered)
    local paths = { file = " -F", folder = " -a '(__fish_complete_directories)'" }
    return offered.words and " -a " .. quote(offered.words) or paths[offered.path] or ""
  end
  local rules = each_command(function(lines, name, command)
    local within = ("complete -c moonloop -n '__fish_seen_subcommand_from %s'"):format(name)
    lines[#lines + 1] = ("complete -c moonloop -n __fish_use_subcommand -a %s -d %s"):format(
      name,
      quote(command.summary)
    )
    lines[#lines + 1] = command.arguments and within .. action(offer(command.arguments))
    for _, flag in ipairs(command.flags) do
      local value = flag.value
          and (offer_after(flag).path == "file" and " -r" or " -x") .. action(offer_after(flag))
        or ""
      lines[#lines + 1] = ("%s -l %s%s -d %s"):format(within, flag.name, value, quote(flag.help))
    end
  end)
  return "complete -c moonloop -f\n" .. rules .. "\n"
end

---@type cli.Command
return {
  summary = "print the completion script for bash, zsh or fish",
  arguments = "SHELL",
  flags = {},
  run = function(_, arguments)
    local generate = not arguments[2] and ({ bash = bash, zsh = zsh, fish = fish })[arguments[1]]
    if not generate then
      error(failure.usage("completion takes one of " .. table.concat(SHELLS, ", ")))
    end
    io.stdout:write(generate())
  end,
}
