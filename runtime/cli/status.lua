-- moonloop status: which scripts each replica runs, and why any were refused.
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local flags = require("cli.flags")
local sessions = require("host.configmap.session")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

---@param format string
---@param ... any
local function say(format, ...)
  io.stdout:write(format:format(...), "\n")
end

---@async
---@param session host.Session
---@return host.Edit?
local function read_edit(session)
  local object = session.maps:get("")
  return object and edits.read(object)
end

---@param group host.Group
---@param edit host.Edit?
local function show_verdicts(group, edit)
  local verdict, refusal = group.verdict, group.refusal
  say("  accepted   %s", group.accepted or "nothing yet")
  if group.previous then
    say("  previous   %s", group.previous)
  end
  if edit and not (verdict and verdict.edit == edit.id) then
    say("  pending    %s has not been judged", edit.version)
  elseif edit and verdict and not verdict.accepted then
    refusal = verdict
  end
  if refusal and refusal.version ~= group.accepted then
    local current = edit and edit.id == refusal.edit
    say("  refused    %s at %s%s", refusal.version, refusal.time, current and "" or " (not in the ConfigMap)")
    say("             %s", refusal.error)
    if current and refusal.forceable then
      say(
        "             to run it all the same, annotate the ConfigMap with %s=%s",
        edits.ACCEPT,
        refusal.version
      )
    end
  end
end

---@param session host.Session
---@param name string
local function show_replicas(session, name)
  local living = session:living()
  for identity, member in tables.sorted_pairs(session.status.replicas) do
    if member.group == name then
      local state = not living[identity] and "no answer; last ran"
        or member.leader and "leader, runs"
        or "standby, runs"
      say(
        "  replica    %s: %s",
        identity,
        member.version and state .. " " .. member.version or "has not started"
      )
      if member.problem then
        say("             %s", member.problem)
      end
    end
  end
end

---@param session host.Session
---@param edit host.Edit?
local function show(session, edit)
  say("ConfigMap %s %s", session.maps:show(""), edit and "holds version " .. edit.version or "does not exist")
  if edit and edit.ignored then
    say("Keys that hold no script, and are ignored: %s", table.concat(edit.ignored, ", "))
  end
  local groups = tables.shallow(session.status.groups)
  for _, member in pairs(session.status.replicas) do
    groups[member.group] = groups[member.group] or {}
  end
  for name, group in tables.sorted_pairs(groups) do
    if session:concerns(name) then
      say("\n%s", name)
      show_verdicts(group, edit)
      show_replicas(session, name)
    end
  end
  if not next(session:living()) then
    say("\nNo replica answered.")
  end
end

---Waits until there are replicas, and they have all run or one has refused what the ConfigMap holds.
---@async
---@param session host.Session
---@param version? string that the ConfigMap must come to hold
---@return string? problem
local function wait(session, version)
  local refusal, missing
  ---@async
  session:await(function()
    local edit = read_edit(session)
    if not edit or edit.version ~= (version or edit.version) then
      missing = edit and "the ConfigMap did not get version " .. version or "the ConfigMap did not appear"
      return false
    end
    local awaited
    refusal, awaited = session:progress(edit, "verdict")
    missing = awaited and "no answer from " .. awaited or not next(session:living()) and "no replica answered"
    return refusal or not missing
  end)
  return refusal or missing and ("%s within %g s"):format(missing, session.timeout) or nil
end

---@type cli.Command
return {
  summary = "show which scripts each replica runs, and why any were refused",
  flags = {
    flags.required(flags.common.configmap),
    flags.common.controllers,
    { name = "scripts", value = "DIR", help = "show this folder's version; with --wait, wait for it" },
    flags.common.set,
    flags.common.config,
    flags.common.kubeconfig,
    flags.common.context,
    { name = "wait", help = "wait for the verdict, and exit with 1 unless every replica runs the ConfigMap" },
    sessions.TIMEOUT_FLAG,
  },
  ---@async
  run = function(options)
    local version = options.scripts and sources.version(failure.check(sources.from_folder(options.scripts)))
    local session = sessions.open(options)
    session.controllers = options.controllers
    local called, raised = xpcall(session.call_roll, failure.trace, session)
    if not called then
      io.stderr:write(
        "warning: replicas are shown as last recorded, and may have died: ",
        tostring(raised),
        "\n"
      )
    end
    local problem = options.wait and wait(session, version)
    if version then
      say("Folder %s holds version %s", options.scripts, version)
    end
    show(session, read_edit(session))
    failure.check(not problem, problem)
  end,
}
