-- moonloop rollback: puts the previous accepted scripts back in the ConfigMap.
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local flags = require("cli.flags")
local records = require("host.configmap.records")
local sessions = require("host.configmap.session")
local tables = require("moonloop.internal.tables")
local upload = require("host.configmap.upload")

---The last version that was accepted before the one in the ConfigMap. A set of controllers that is no
---longer deployed has no say.
---@async
---@param session host.Session
---@return string
local function target(session)
  local object, deployed, targets = session.maps:get(""), {}, {}
  local held = object and edits.read(object).version
  for _, member in pairs(session.status.replicas) do
    deployed[member.group] = true
  end
  for name, group in pairs(session.status.groups) do
    local version = group.accepted ~= held and group.accepted or group.previous
    if version and session:concerns(name) and (deployed[name] or not next(deployed)) then
      targets[version] = ("%s for %s"):format(version, name)
    end
  end
  local versions = tables.sorted_keys(targets)
  failure.check(versions[1], ("no earlier version of %s was accepted"):format(session.maps:show("")))
  local choice = "the previous version is %s, but %s: choose with --controllers"
  failure.check(not versions[2], choice:format(targets[versions[1]], targets[versions[2]]))
  return versions[1]
end

---@type cli.Command
return {
  summary = "go back to the previous accepted scripts",
  flags = {
    flags.required(flags.common.configmap),
    flags.common.controllers,
    flags.common.kubeconfig,
    flags.common.context,
    upload.FORCE_FLAG,
    sessions.TIMEOUT_FLAG,
  },
  ---@async
  run = function(options)
    local session = sessions.open(options)
    session.controllers = options.controllers
    local overlay = failure.check(records.load(session.maps, session.status, target(session)))
    -- Every replica reads the ConfigMap, so every one has a say in the upload.
    session.controllers = nil
    upload.upload(session, overlay, options.force)
  end,
}
