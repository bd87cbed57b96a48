-- moonloop explain
local explainer = require("host.explainer")
local failure = require("host.failure")
local files = require("host.files")
local flags = require("cli.flags")
local native = require("host.native")

local TIMEOUT = 5

---The sockets of this user's running processes; for root, everyone's.
---@return string[]
local function sockets()
  local names, user = {}, native.uid == 0 and "%d+" or native.uid
  for name in
    failure.check(files.read("/proc/net/unix")):gmatch(" @(" .. explainer.SOCKET_PREFIX .. user .. "/%x+)\n")
  do
    names[#names + 1] = name
  end
  return names
end

---@param arguments string[]
---@return integer
local function run(_, arguments)
  local kind, object = arguments[1], arguments[2] or ""
  if not kind or #arguments > 2 then
    error(
      failure.usage(
        "explain takes KIND NAMESPACE/NAME, KIND NAME for a cluster-wide kind, or a singleton's name"
      )
    )
  end
  local names, found, problem = sockets(), false, nil
  if #names == 0 then
    error(
      failure.new(
        "no moonloop of this user runs here. In a cluster: kubectl exec POD -- moonloop explain ..."
      )
    )
  end
  for _, name in ipairs(names) do
    local answer, err = native.ask(name, kind .. "\n" .. object, TIMEOUT)
    io.stdout:write(answer or "")
    found, problem = found or (answer or "") ~= "", problem or err
  end
  if problem and not found then
    error(failure.new("cannot ask the running moonloop: " .. problem))
  elseif not found then
    error(
      failure.new(("no reconciler has %s, and no recent pass wrote it"):format(table.concat(arguments, " ")))
    )
  end
  return 0
end

---@param flag cli.Flag
---@return cli.Flag
local function ignored(flag)
  return { name = flag.name, value = flag.value, help = "ignored: the answer comes from the running process" }
end

---@type cli.Command
return {
  summary = "show why an object was last reconciled, and what those passes read and wrote",
  arguments = "KIND NAMESPACE/NAME",
  flags = { ignored(flags.common.kubeconfig), ignored(flags.common.context) },
  run = run,
}
