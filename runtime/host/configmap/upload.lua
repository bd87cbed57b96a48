-- Puts scripts in the ConfigMap, for push and rollback. They are first proposed in another object, so
-- that a refusal leaves the ConfigMap untouched and no set of controllers runs what another refuses.
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local json = require("moonloop.json")
local records = require("host.configmap.records")
local roster = require("host.configmap.roster")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

local M = {}

local MAX_SIZE = 1024 * 1024
---For a replica that is just starting.
local LATECOMERS = 3

---@type cli.Flag
M.FORCE_FLAG = { name = "force", help = "accept this version even if its rehearsal would refuse it" }

---Raises a failure for scripts that no ConfigMap can hold.
---@param overlay host.Overlay
function M.check_fits(overlay)
  local size = 0
  for module, source in tables.sorted_pairs(overlay) do
    size = size + #source.text
    failure.check(pcall(json.encode, source.text), source.path .. ": a ConfigMap holds only UTF-8 text")
    failure.check(
      not module:find("[^%w._-]"),
      source.path .. ": a ConfigMap key has only letters, digits, and . _ -"
    )
  end
  failure.check(
    size <= MAX_SIZE,
    ("the scripts are %d KiB, and a ConfigMap holds 1 MiB"):format(math.ceil(size / 1024))
  )
end

---The replicas know the scripts by their keys, and the user by their paths.
---@param message string
---@param overlay host.Overlay
---@return string
local function with_paths(message, overlay)
  return (
    message:gsub("([%w._-]+%.lua):", function(key)
      local source = overlay[sources.module_of(key)]
      return source and source.path .. ":"
    end)
  )
end

---Whether there is nothing to write, or to judge.
---@async
---@param session host.Session
---@param version string
---@return boolean
local function already_there(session, version)
  local object = session.maps:get("")
  local edit = object and edits.read(object)
  if not edit or edit.version ~= version then
    return false
  end
  local refusal, awaited = session:progress(edit, "verdict")
  return not (refusal or awaited)
end

---Puts the ConfigMap back, unless someone has edited it since.
---@async
---@param maps host.ConfigMaps
---@param written ml.Object
---@param before ml.Object?
local function restore(maps, written, before)
  if not before then
    return maps:delete("", written)
  end
  maps:update("", function(object)
    if object.metadata.resourceVersion == written.metadata.resourceVersion then
      object.data, object.binaryData = before.data, before.binaryData
      object.metadata.annotations = before.metadata.annotations
    end
  end)
end

---Raises a failure unless every living replica ends up running the scripts.
---@async
---@param session host.Session
---@param overlay host.Overlay
---@param force? boolean
function M.upload(session, overlay, force)
  local maps, version, request = session.maps, sources.version(overlay), roster.token()
  local function fill(object)
    edits.fill(object, overlay)
    object.metadata.annotations[edits.REQUEST] = request
    object.metadata.annotations[edits.ACCEPT] = force and version or nil
  end
  local function refuse(reason, forceable)
    local hint = forceable and "; --force accepts this version all the same" or ""
    error(
      failure.new(
        ("%s\nthe ConfigMap %s is as it was%s"):format(with_paths(reason, overlay), maps:show(""), hint)
      )
    )
  end

  session:call_roll(LATECOMERS)
  if next(session:living()) and already_there(session, version) then
    io.stdout:write(("version %s is already running\n"):format(version))
    return
  elseif next(session:living()) then
    local proposal = records.update(maps, records.PROPOSAL, fill)
    local refusal, silence, forceable = session:await_verdict(edits.read(proposal), "trial")
    maps:delete(records.PROPOSAL, proposal)
    if refusal or silence then
      refuse(refusal or silence, forceable)
    end
  end

  local written, before = maps:update("", fill)
  local refusal, silence, forceable = session:await_verdict(edits.read(written), "verdict")
  if refusal then
    restore(maps, written, before)
    refuse(refusal, forceable)
  end
  local count = #tables.sorted_keys(session:living())
  if silence or count == 0 then
    local message = "%s; version %s is in the ConfigMap %s, and will be judged by the next replica to lead"
    error(failure.new(message:format(silence or "no replica answered", version, maps:show(""))))
  end
  io.stdout:write(
    ("version %s was accepted, and runs on %d replica%s\n"):format(version, count, count == 1 and "" or "s")
  )
end

return M
