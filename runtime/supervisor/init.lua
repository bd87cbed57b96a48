-- The running controllers: starts them, swaps their scripts, and stops them.
local Probations = require("supervisor.probation.all")
local Unit = require("supervisor.unit")
local failure = require("supervisor.failure")
local json = require("moonloop.json")
local log = require("supervisor.log")
local metrics = require("moonloop.metrics")
local native = require("supervisor.native")
local tables = require("moonloop.internal.util.tables")
local tasks = require("supervisor.tasks")
local verdicts = require("supervisor.reload.verdict")

---All that decides what the controllers run: every layer's modules and settings.
---@class supervisor.Version
---@field name string what to call it
---@field overlay supervisor.Overlay
---@field setup supervisor.Setup

---@class supervisor.EditLimits
---@field max_deletes integer
---@field timeout number for a whole rehearsal
---@field patience number for one rehearsed pass

---@class supervisor.SupervisorOptions
---@field engine supervisor.Engine
---@field names string[]
---@field dry_run? boolean
---@field limits supervisor.EditLimits
---@field grace number how long a pass may hold up a reload or shutdown
---@field on_record? fun(record: supervisor.Record) each regression; in a dry run, each pass

---@class supervisor.Supervisor: supervisor.SupervisorOptions
---@field units supervisor.Unit[]
---@field probations supervisor.Probations
---@field records supervisor.Mailbox
---@field caught_up supervisor.Mailbox
---@field serving? supervisor.Serving
---@field webhooks? supervisor.Webhooks while they are on
---@field relay? supervisor.Relay while endpoints are on, with leader election
---@field peers? supervisor.Member[] the other replicas of its group, where a ConfigMap tells of them
---@field campaigned? boolean from then on, `engine:leads` is the truth
---@field stopping? boolean
---@field closed? boolean
local Supervisor = {}
Supervisor.__index = Supervisor

---The terms of a probation.
---@class supervisor.Terms
---@field force? boolean there is no brake
---@field deleted? table<string, integer> what it had counted before a restart, by controller

---@class supervisor.Canary
---@field version supervisor.Version
---@field selector string
---@field terms supervisor.Terms

---@class supervisor.ReloadOptions
---@field rehearse? boolean
---@field trial? boolean judge the scripts, but swap nothing
---@field proven? supervisor.Version without it there is no probation, and any that is under way ends
---@field terms? supervisor.Terms
---@field canary? supervisor.Canary without it any canary ends
---@field undo? boolean the running scripts are harmful: end their passes at once, and remove their finalizers

local M = {}

local STOP_TIMEOUT = 30
---Among the records, it follows those that `catch_up` waits for.
local MARK = ""

local regressions =
  metrics.counter("moonloop_reload_regressions_total", "Keys that began to fail after a reload.")

---@param options supervisor.SupervisorOptions
---@return supervisor.Supervisor
function M.new(options)
  local self = setmetatable(tables.shallow(options), Supervisor) --[[@as supervisor.Supervisor]]
  self.units, self.records, self.caught_up = {}, native.mailbox(), native.mailbox()
  self.probations = Probations.new(self)
  return self
end

---Whether the leader's duties are this replica's: not before its campaign, nor once it is stopping.
---@return boolean
function Supervisor:leads()
  return self.campaigned == true and self.engine:leads() and not self.stopping
end

---Starts each controller once its own watches have listed, and keeps readiness up to date.
---@async
function Supervisor:attend()
  ---@async
  tasks.await(self.engine, function()
    local starting = false
    for _, unit in ipairs(self.stopping and {} or self.units) do
      local watch, listed = unit:obstacle()
      if listed and not unit.started then
        unit:install(self.grace)
        starting = true
      end
      local problem = watch and ("%s: %s"):format(watch.kind, watch.trouble or "not listed yet")
      native.set_health("ready", unit.name, problem or starting and "starting" or nil)
    end
    if starting then
      -- One turn of the loop lets the first passes call ctx:health before the process counts as ready.
      tasks.sleep(0)
      self.engine:notify()
    end
  end)
end

---@async
function Supervisor:relay_record()
  local text = self.records:take() --[[@as string]]
  if text == MARK then
    return self.caught_up:put("")
  end
  local record = json.decode(text)
  local unit = self.units[tables.index_of(self.names, record.controller)]
  if record.regression and not self.dry_run then
    regressions:inc({ controller = record.controller })
    log.error("THE NEW SCRIPTS FAIL WHERE THE PREVIOUS ONES DID NOT", {
      controller = record.controller,
      object = record.object,
      version = unit:slot_of(record).version.name,
      error = record.error,
    })
  end
  if self.on_record and (record.regression or self.dry_run) then
    self.on_record(record)
  end
  if not self.closed then
    self.probations:take(unit, record)
  end
end

---Waits until the record of every run that has ended has been relayed. For one task only.
---@async
function Supervisor:catch_up()
  self.records:put(MARK)
  self.caught_up:take()
end

---Gives a unit its new scripts, with their probations, but does not install them.
---@param unit supervisor.Unit
---@param main supervisor.Slot
---@param canary supervisor.Slot?
---@param options supervisor.ReloadOptions
function Supervisor:assign(unit, main, canary, options)
  local old, old_canary, guarded = unit.main, unit.canary, options.proven and not self.dry_run
  if guarded and (main ~= old or not unit.started) and main.script:differs(options.proven) then
    unit.previous = unit.previous or unit:load_previous(options.proven)
    unit:put_on_probation(main, unit.previous, options.terms or {})
  end
  if canary and canary ~= old_canary and not self.dry_run then
    unit:put_on_probation(canary, unit:load_previous(main.version), options.canary.terms)
  end
  unit.main, unit.canary = main, canary
  if self.serving then
    self.serving:assigned(unit, old ~= main and old.script or nil)
  end
  Unit.discard(old ~= main and old or nil)
  Unit.discard(old_canary ~= canary and old_canary or nil)
end

---Raises a failure, and starts nothing, if any controller does not load.
---@async
---@param version supervisor.Version
---@param options supervisor.ReloadOptions
function Supervisor:start(version, options)
  version.setup:check_names(self.names, version.overlay)
  local scripts, canaries, canary = {}, {}, options.canary
  for i, name in ipairs(self.names) do
    scripts[i] = version.setup:require(name, version.overlay, self.engine)
    if canary and scripts[i]:differs(canary.version) then
      local script =
        canary.version.setup:require(name, canary.version.overlay, self.engine, { canary = canary.selector })
      canaries[i] = { script = script:open(), version = canary.version, selector = canary.selector }
    end
  end
  if self.webhooks then
    self.webhooks:prepare(scripts)
  end
  for i, name in ipairs(self.names) do
    self.units[i] = Unit.new(self, scripts[i], version)
    self:assign(self.units[i], self.units[i].main, canaries[i], options)
    native.set_health("ready", name, "starting")
    verdicts.register(name)
    regressions:add(0, { controller = name })
  end
  tasks.repeatedly(self.attend, self)
  tasks.repeatedly(self.relay_record, self)
  self.probations:start()
end

---What a unit is to run. Gives nothing if that is refused.
---@async
---@param unit supervisor.Unit
---@param version supervisor.Version
---@param options supervisor.ReloadOptions
---@param verdict supervisor.Verdict
---@return supervisor.Slot? main
---@return supervisor.Slot? canary
local function prepare(unit, version, options, verdict)
  local main, canary, wanted = unit.main, unit.canary, options.canary
  -- Scripts that take a harmful canary's objects back must remove its finalizers.
  if main.script:differs(version) or options.undo and canary then
    main = unit:prepare(version, nil, options, verdict) --[[@as supervisor.Slot]]
  end
  if not (main and wanted and main.script:differs(wanted.version)) then
    return main, nil
  elseif
    main ~= unit.main
    or not canary
    or canary.selector ~= wanted.selector
    or canary.script:differs(wanted.version)
  then
    canary = unit:prepare(wanted.version, wanted.selector, options, verdict)
  end
  return canary and main, canary
end

---Swaps every controller that the edit changes, or none. One reload at a time.
---@async
---@param version supervisor.Version
---@param options supervisor.ReloadOptions
---@param verdict supervisor.Verdict filled in
function Supervisor:reload(version, options, verdict)
  local changes, judged = {}, options.canary and options.canary.version or version
  local named, raised =
    xpcall(judged.setup.check_names, failure.trace, judged.setup, self.names, judged.overlay)
  verdict.error = not named and tostring(raised) or nil
  for _, unit in ipairs(named and self.units or {}) do
    local main, canary = prepare(unit, version, options, verdict)
    if main ~= unit.main or canary ~= unit.canary then
      table.insert(verdict.controllers, unit.name)
      changes[#changes + 1] = main and { unit = unit, main = main, canary = canary }
    end
    verdict.error = verdict.error or self.stopping and "moonloop is stopping" or nil
    if verdict.error then
      verdict.controller = unit.name
      break
    end
  end
  verdict.accepted = not verdict.error
  for _, change in ipairs(changes) do
    local unit, main, canary = change.unit, change.main, change.canary
    if options.trial or verdict.error then
      Unit.discard(main ~= unit.main and main or nil)
      Unit.discard(canary ~= unit.canary and canary or nil)
    else
      local probation = options.undo and (unit.canary or unit.main).probation
      self:assign(unit, main, canary, options)
      if select(2, unit:obstacle()) then
        unit:install(options.undo and 0 or self.grace)
      end
      -- What was lost comes back ahead of the sweep.
      for _, run in ipairs(probation and probation.brake.counted or {}) do
        unit.controller:wake(run.reconciler, run.key)
      end
    end
  end
  if verdict.accepted and not options.trial then
    if not (options.proven and self.probations:active()) then
      self.probations:finish()
    end
    self.engine:notify()
  end
end

---Lets the passes under way finish, then runs each controller's `stop`.
---@async
function Supervisor:stop()
  self.stopping = true
  native.set_health("ready", "shutdown", "moonloop is stopping")
  local function idle()
    for _, unit in ipairs(self.units) do
      if unit.controller:counts().running > 0 then
        return false
      end
    end
    return true
  end
  for _, unit in ipairs(self.units) do
    unit.controller:drain(self.grace)
  end
  tasks.await(self.engine, idle)
  for _, unit in ipairs(self.units) do
    unit.controller:call(":stop", STOP_TIMEOUT)
  end
  tasks.await(self.engine, idle)
end

---Ends every pass at once, and starts no more. Handlers go on.
function Supervisor:halt()
  self.stopping = true
  native.set_health("ready", "shutdown", "moonloop is stopping")
  self.engine:set_leader(false)
  for _, unit in ipairs(self.units) do
    unit.controller:drain(0)
  end
end

---Ends every run at once.
function Supervisor:close()
  self.stopping, self.closed = true, true
  for _, unit in ipairs(self.units) do
    unit.controller:close()
  end
end

return M
