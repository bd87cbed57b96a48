-- Runs the scripts of a ConfigMap. A leader judges each edit and records its verdict; standbys follow.
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local log = require("host.log")
local native = require("host.native")
local objects = require("host.configmap.objects")
local records = require("host.configmap.records")
local roster = require("host.configmap.roster")
local sources = require("host.sources")
local stage = require("host.stage")
local start = require("host.configmap.start")
local time = require("moonloop.time")
local worker = require("host.configmap.worker")

---@class host.Replica
---@field layers host.Layers
---@field supervisor host.Supervisor
---@field maps host.ConfigMaps
---@field group string
---@field changes host.Mailbox
---@field roll host.Mailbox wakes the roster
---@field watches host.Watch[] held, since one that is collected closes
---@field proposals host.Watch
---@field version? string of the running scripts
---@field verdict? host.SavedVerdict the latest that it has acted on
---@field unsaved? boolean that verdict is its own, and is not yet recorded
---@field cannot_run? string an accepted version that it cannot run
---@field saved? string the version whose saved copy it has seen to
---@field problem? string with the accepted scripts, on this replica
---@field announced? string the version that `moonloop status` is told
---@field settled? boolean as the leader, it has dealt with all that it found unjudged
---@field claimed? string the edit that it has said it is judging
---@field waiting_since? number for another replica to finish judging
---@field uid? string of the ConfigMap
---@field leaving? boolean
---@field attending? boolean the roster's task runs
local Replica = {}
Replica.__index = Replica

---The cluster at one moment.
---@class host.View
---@field status host.Status
---@field group host.Group
---@field unusable? string why the status can be neither read nor written
---@field edit? host.Edit nil if there is no ConfigMap

local M = {}

---@param layers host.Layers
---@param place { namespace: string, name: string }
---@return host.Replica
function M.new(layers, place)
  local supervisor = layers.supervisor
  return setmetatable({
    layers = layers,
    supervisor = supervisor,
    maps = objects.new(supervisor.engine, place),
    group = records.group_name(supervisor.names),
    changes = native.mailbox(),
    roll = native.mailbox(),
  }, Replica)
end

---Watches only say when to look. Reading the status first means that no verdict is ahead of the edit.
---@async
---@return host.View
function Replica:look()
  local status, unusable = records.status(self.maps)
  local object = self.maps:get("")
  self.uid = object and object.metadata.uid
  local group = status.groups[self.group] or {}
  return { status = status, group = group, unusable = unusable, edit = object and edits.read(object) }
end

---@param type "Normal"|"Warning"
---@param reason string
---@param message string
function Replica:event(type, reason, message)
  if not self.supervisor.dry_run then
    self.supervisor.engine:event({
      api_version = "v1",
      kind = "ConfigMap",
      namespace = self.maps.namespace,
      name = self.maps.name,
      uid = self.uid,
      type = type,
      reason = reason,
      message = ("%s: %s"):format(self.group, message),
      component = "moonloop",
    })
  end
end

---The log line, the count and the Event.
---@param verdict host.Verdict
function Replica:announce(verdict)
  self.supervisor:record(verdict)
  local ignored = verdict.ignored
    and "; keys that hold no script were ignored: " .. table.concat(verdict.ignored, ", ")
  if verdict.accepted then
    self:event("Normal", "ReloadAccepted", ("accepted version %s%s"):format(verdict.version, ignored or ""))
  else
    self:event(
      "Warning",
      "ReloadRejected",
      ("rejected version %s: %s"):format(verdict.version, verdict.error)
    )
  end
  if verdict.forceable then
    log.info(
      ("to run these scripts all the same: annotate the ConfigMap with %s=%s"):format(
        edits.ACCEPT,
        verdict.version
      )
    )
  end
end

---@async
---@param overlay host.Overlay
---@param options host.ReloadOptions
---@return host.Verdict
function Replica:reload(overlay, options)
  local verdict = self.layers:reload("configmap", overlay, options)
  failure.check(verdict.accepted or not self.supervisor.stopping, "moonloop is stopping")
  if verdict.accepted and not options.trial and verdict.version ~= self.version then
    self.version, self.problem, self.cannot_run = verdict.version, nil, nil
  end
  return verdict
end

---@async
---@param edit host.Edit
---@param trial? boolean
---@return host.SavedVerdict
function Replica:judge(edit, trial)
  local options = { version = edit.version, force = edit.force, trial = trial }
  local verdict = edit.overlay and self:reload(edit.overlay, options)
    or { version = edit.version, accepted = false, controllers = self.supervisor.names, error = edit.error }
  ---@cast verdict host.SavedVerdict
  verdict.edit, verdict.time, verdict.ignored = edit.id, time.format(), edit.ignored
  verdict.error = verdict.error and records.storable(verdict.error)
  if not (trial and verdict.accepted) then
    self:announce(verdict)
  end
  return verdict
end

---Runs the version that the group has accepted, without a rehearsal of its own.
---@async
---@param view host.View
---@param version string
function Replica:catch_up(view, version)
  local overlay, err = view.edit and view.edit.version == version and view.edit.overlay or nil, nil
  if not overlay then
    overlay, err = records.load(self.maps, view.status, version)
  end
  -- A standby tries again, since the leader may be saving it just now.
  failure.check(overlay or self.supervisor.engine:leads(), err)
  if overlay then
    local verdict = self:reload(overlay, { version = version, force = true })
    self.supervisor:record(verdict)
    self.cannot_run = not verdict.accepted and version or nil
    self.problem = verdict.error and records.storable(("cannot run %s: %s"):format(version, verdict.error))
  end
end

---Acts on a verdict that another replica has recorded.
---@async
---@param view host.View
function Replica:follow(view)
  local verdict, version, known = view.group.verdict, view.group.accepted, self.verdict or {}
  if not (verdict and version) or verdict.edit == known.edit and verdict.accepted == known.accepted then
    return
  elseif version ~= self.version then
    self:catch_up(view, version)
  end
  if not verdict.accepted and view.edit and view.edit.id == verdict.edit then
    self.supervisor:record(verdict)
  end
  self.verdict = verdict
end

---Records the verdict and the running scripts, and puts them back if they were deleted.
---@async
---@param view host.View
function Replica:save(view)
  local version = self.version --[[@as string]]
  local accepted, verdict = view.group.accepted, self.verdict
  if not self.unsaved and accepted and (self.saved == version or accepted ~= version) then
    return
  end
  local status = records.update_group(self.maps, self.group, function(group, status)
    -- Without leader election every replica judges, and the first verdict stands.
    if not (group.accepted and (group.verdict or {}).edit == (verdict or {}).edit) then
      group.previous = group.accepted ~= version and group.accepted or group.previous
      group.accepted, group.verdict = version, verdict
      group.refusal = verdict and not verdict.accepted and verdict or group.refusal
    end
    group.judging = not self.unsaved and group.judging or nil
    if group.accepted == version then
      records.reserve(status, version)
    end
  end)
  if status.groups[self.group].accepted == version then
    records.save(self.maps, status, version, self.layers.running.configmap)
    self.saved = version
  end
  self.unsaved = false
end

---Says what it makes of the scripts that `push` is about to upload.
---@async
---@param view host.View
function Replica:try_proposal(view)
  local object = self.proposals:objects()[1] and records.get(self.maps, records.PROPOSAL)
  local edit = object and edits.read(object)
  if edit and edit.id ~= (view.group.trial or {}).edit then
    local verdict = self:judge(self:claim(view, edit), true)
    records.update_group(self.maps, self.group, function(group)
      group.trial, group.judging = verdict, nil
      group.refusal = not verdict.accepted and verdict or group.refusal
    end)
  end
end

---An edit that a new leader finds unjudged may be what ended the last one, with a loop that no hook can
---stop. So it says that it is judging, and whoever finds that said, with no verdict to follow, refuses.
---@async
---@param view host.View
---@param edit host.Edit
---@return host.Edit
function Replica:claim(view, edit)
  if self.settled or self.claimed == edit.id then
    return edit
  elseif view.group.judging ~= edit.id then
    self.claimed = edit.id
    records.update_group(self.maps, self.group, function(group)
      group.judging = edit.id
    end)
    return edit
  end
  self.waiting_since = self.waiting_since or native.monotonic()
  local overdue = native.monotonic() - self.waiting_since > self.supervisor.rehearsal_timeout
  failure.check(overdue, ("another replica has begun to judge version %s"):format(edit.version))
  edit.overlay, edit.error = nil, "a replica hung or died while it was judging these scripts"
  return edit
end

---@async
function Replica:step()
  local view = self:look()
  -- With no records to share, each replica judges for itself.
  local alone = self.supervisor.dry_run or view.unusable ~= nil
  local leads = self.supervisor.engine:leads() and not alone
  if not alone and not self.unsaved then
    self:follow(view)
  end
  local edit = view.edit
  if (alone or leads) and edit and edit.id ~= (self.verdict or {}).edit then
    if leads and edit.version ~= self.version then
      edit = self:claim(view, edit)
    end
    self.verdict, self.unsaved = self:judge(edit), leads
  end
  if leads then
    self:save(view)
  end
  -- Only now, so that whoever waits for it knows that the scripts are saved.
  self.announced = self.version
  if self.attending then
    self.roll:put("")
  end
  if leads then
    self:try_proposal(view)
    self.settled = self.proposals:state().listed
  end
end

---Says it once for each version.
---@param report host.Report
function Replica:on_regression(report)
  if not self.problem then
    local message = "version %s fails where the previous one did not: %s (%s)"
    self.problem = records.storable(message:format(self.version, report.error, stage.subject(report)))
    self:event("Warning", "ReloadRegressed", self.problem)
    self.roll:put("")
  end
end

---@async
function Replica:attend()
  roster.attend(self.maps, self.roll, function()
    local leader = self.announced and self.supervisor.engine:leads() or nil
    local entry = { group = self.group, version = self.announced, leader = leader, problem = self.problem }
    entry.cannot_run = self.cannot_run
    return not self.leaving and entry or nil
  end)
  self.attending = false
end

---Waits for the API server, starts the controllers, and leaves a task to follow the ConfigMap. Raises a
---failure if no scripts can be run.
---@async
function Replica:start()
  self.watches = { self.maps:watch("", self.changes) }
  if not self.supervisor.dry_run then
    self.watches[2] = self.maps:watch(records.STATUS, self.changes)
    self.proposals = self.maps:watch(records.PROPOSAL, self.changes)
    self.supervisor.on_report = function(report)
      self:on_regression(report)
    end
    self.attending = true
    native.spawn(self.attend, self)
  end
  local fatal
  ---@async
  worker.run(self.changes, function()
    local view = self:look()
    if view.unusable then
      log.error("verdicts and scripts will not be saved", { error = view.unusable })
    end
    fatal = start.start(self.layers, self.maps, view)
    return true
  end)
  if fatal then
    error(fatal)
  end
  self.version = sources.version(self.layers.running.configmap)
  ---@async
  native.spawn(worker.run, self.changes, function()
    if not self.supervisor.stopping or self.unsaved then
      self:step()
    end
  end)
end

---To be called when it has become the leader.
function Replica:wake()
  self.changes:put("")
end

---Waits until its verdict is recorded, and its entry removed.
---@async
function Replica:leave()
  self.leaving = true
  self.roll:put("")
  while self.unsaved or self.attending do
    native.sleep(0.005)
  end
end

return M
