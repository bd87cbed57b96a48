-- The running controllers: starts them, swaps their scripts, and stops them.
local json = require("moonloop.json")
local log = require("host.log")
local metrics = require("moonloop.metrics")
local native = require("host.native")
local rehearsal = require("host.rehearsal")
local review = require("host.rbac.review")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

---@class host.Unit
---@field name string
---@field controller host.Controller
---@field script host.Script
---@field started? boolean its watches have listed, and `script` is installed

---@class host.SupervisorOptions
---@field engine host.Engine
---@field setup host.Setup
---@field names string[]
---@field dry_run? boolean
---@field max_deletes integer
---@field rehearsal_timeout number
---@field grace number how long a pass may hold up a reload or shutdown
---@field on_report? fun(report: host.Report) each regression; in a dry run, each pass

---@class host.Supervisor: host.SupervisorOptions
---@field units host.Unit[]
---@field overlay host.Overlay
---@field version string
---@field reports host.Mailbox
---@field stopping? boolean
local Supervisor = {}
Supervisor.__index = Supervisor

---What became of one version of the scripts.
---@class host.Verdict
---@field version string
---@field accepted boolean
---@field controllers string[] those that it changes
---@field controller? string the one that refused it
---@field error? string
---@field forceable? boolean only the rehearsal objected
---@field ignored? string[] keys of the ConfigMap that hold no script

---@class host.ReloadOptions
---@field version string what to call these scripts
---@field force? boolean skip the rehearsal
---@field trial? boolean judge them, but swap nothing

local M = {}

local LIST_TIMEOUT = 60
local HEALTH_PERIOD = 2

local reloads = metrics.counter("moonloop_reloads_total", "Edits of a controller's scripts, by result.")
local regressions =
  metrics.counter("moonloop_reload_regressions_total", "Keys that began to fail after a reload.")
local memory = metrics.gauge("moonloop_script_memory_bytes", "Memory in use by a controller's scripts.")

---@param options host.SupervisorOptions
---@return host.Supervisor
function M.new(options)
  local self = setmetatable(tables.shallow(options), Supervisor) --[[@as host.Supervisor]]
  self.units, self.reports = {}, native.mailbox()
  return self
end

---@param unit host.Unit
function Supervisor:install(unit)
  unit.controller:install(unit.script.handle, self.grace)
  if not unit.started then
    unit.started = true
    log.info("controller started", { controller = unit.name, version = self.version })
  end
end

---Starts each controller once its own watches have listed, and keeps readiness up to date.
---@async
function Supervisor:attend()
  local pause = 0.002
  while not self.stopping do
    local waiting = false
    for _, unit in ipairs(self.units) do
      local watch, listed = unit.script:obstacle()
      if listed and not unit.started then
        self:install(unit)
      end
      waiting = waiting or not listed
      native.set_health(
        "ready",
        unit.name,
        watch and ("%s: %s"):format(watch.kind, watch.trouble or "not listed yet")
      )
      memory:set(unit.script.handle:memory(), { controller = unit.name })
    end
    pause = waiting and math.min(pause * 1.05, 0.25) or HEALTH_PERIOD
    native.sleep(pause)
  end
end

---@async
function Supervisor:relay_reports()
  while true do
    local report = json.decode(self.reports:take() --[[@as string]])
    if report.regression and not self.dry_run then
      regressions:inc({ controller = report.controller })
      log.error("THE NEW SCRIPTS FAIL WHERE THE PREVIOUS ONES DID NOT", {
        controller = report.controller,
        object = report.object,
        version = self.version,
        error = report.error,
      })
    end
    if self.on_report then
      self.on_report(report)
    end
  end
end

---Raises a failure, and starts nothing, if any controller does not load.
---@param overlay host.Overlay
---@param version string
function Supervisor:start(overlay, version)
  self.setup:check_names(self.names, overlay)
  local scripts = {}
  for i, name in ipairs(self.names) do
    scripts[i] =
      self.setup:require(name, overlay, self.engine, { dry_run = self.dry_run, details = self.dry_run })
  end
  self.overlay, self.version = overlay, version
  for i, name in ipairs(self.names) do
    local options = { name = name, dry_run = self.dry_run, traced = self.dry_run }
    self.units[i] =
      { name = name, script = scripts[i]:open(), controller = self.engine:controller(options, self.reports) }
    reloads:add(0, { controller = name, result = "accepted" })
    reloads:add(0, { controller = name, result = "rejected" })
  end
  native.spawn(self.attend, self)
  native.spawn(self.relay_reports, self)
end

---The modules that a unit uses and that `overlay` has otherwise.
---@param unit host.Unit
---@param overlay host.Overlay
---@return string[]
local function changed_modules(unit, overlay)
  local running, changed = unit.script.overlay, {}
  for module in tables.sorted_pairs(sources.stack(running, overlay)) do
    local old, new = sources.find(running, module), sources.find(overlay, module)
    if (old and old.text) ~= (new and new.text) and unit.script:uses(module) then
      changed[#changed + 1] = module
    end
  end
  return changed
end

---@async
---@param name string
---@param overlay host.Overlay
---@param unit? host.Unit what runs now, if anything
---@return string? refusal
function Supervisor:rehearse(name, overlay, unit)
  -- Scripts that have only just started are the measure too, unless they will never get their lists.
  local comparable = unit and not unit.script:await_lists(self.rehearsal_timeout)
  return rehearsal.judge({
    engine = self.engine,
    setup = self.setup,
    name = name,
    overlay = overlay,
    base = unit and unit.controller,
    running = unit and comparable and unit.script.overlay or nil,
    max_deletes = self.max_deletes,
    timeout = self.rehearsal_timeout,
  })
end

---Loads, lists and rehearses. A module that is required only later must at least compile now.
---@async
---@param unit host.Unit
---@param overlay host.Overlay
---@param rehearse boolean
---@return host.Script?
---@return string? refusal
---@return boolean? forceable
function Supervisor:prepare(unit, overlay, rehearse)
  -- Each reload loads the runtime's Lua twice. A process that is never edited keeps nothing.
  native.keep_compiled()
  local script, err =
    self.setup:load(unit.name, overlay, self.engine, { dry_run = self.dry_run, details = self.dry_run })
  if not script then
    return nil, err
  end
  err = not self.dry_run and review.judge(self.engine, unit.script, script) or nil
  for _, module in ipairs(changed_modules(unit, overlay)) do
    local source = not script.handle:modules()[module] and overlay[module]
    err = err or source and sources.syntax_error(source) or nil
  end
  err = err or script:open():await_lists(LIST_TIMEOUT)
  local refusal = not err and rehearse and self:rehearse(unit.name, overlay, unit) or nil
  if err or refusal then
    script:close()
    return nil, err or refusal, not err
  end
  return script
end

---Logs and counts a verdict.
---@param verdict host.Verdict
function Supervisor:record(verdict)
  for _, name in ipairs(verdict.controllers) do
    reloads:inc({ controller = name, result = verdict.accepted and "accepted" or "rejected" })
  end
  local fields =
    { version = verdict.version, controllers = table.concat(verdict.controllers, ","), error = verdict.error }
  fields.ignored_keys = verdict.ignored and table.concat(verdict.ignored, ",")
  if verdict.accepted then
    log.info("reload accepted", fields)
  else
    log.error("reload rejected; the previous scripts keep running", fields)
  end
end

---Swaps every controller that the edit changes, or none. One reload at a time.
---@async
---@param overlay host.Overlay
---@param options host.ReloadOptions
---@return host.Verdict verdict for the caller to `record`
function Supervisor:reload(overlay, options)
  ---@type host.Verdict
  local verdict = { version = options.version, accepted = true, controllers = json.array() }
  local units, scripts = {}, {}
  for _, unit in ipairs(self.units) do
    if changed_modules(unit, overlay)[1] then
      units[#units + 1], verdict.controllers[#units + 1] = unit, unit.name
    end
  end
  for i, unit in ipairs(units) do
    scripts[i], verdict.error, verdict.forceable = self:prepare(unit, overlay, not options.force)
    if self.stopping or not scripts[i] then
      verdict.accepted, verdict.controller = false, unit.name
      verdict.error = verdict.error or "moonloop is stopping"
      break
    end
  end
  if options.trial or not verdict.accepted then
    for _, script in ipairs(scripts) do
      script:close()
    end
    return verdict
  end
  self.overlay, self.version = overlay, verdict.version
  for i, unit in ipairs(units) do
    unit.script:close()
    unit.script = scripts[i]
    self:install(unit)
  end
  return verdict
end

---@async
---@param busy fun(unit: host.Unit): boolean
function Supervisor:await(busy)
  for _, unit in ipairs(self.units) do
    while busy(unit) do
      native.sleep(0.005)
    end
  end
end

---Lets the passes under way finish, then runs each controller's `stop`.
---@async
function Supervisor:stop()
  self.stopping = true
  native.set_health("ready", "shutdown", "moonloop is stopping")
  for _, unit in ipairs(self.units) do
    unit.controller:drain(self.grace)
  end
  local function running(unit)
    return unit.controller:counts().running > 0
  end
  self:await(running)
  for _, unit in ipairs(self.units) do
    unit.controller:enqueue(":stop")
  end
  -- Timers fire in order, so each `stop` has begun when this returns.
  native.sleep(0)
  self:await(running)
end

---Ends every pass at once.
function Supervisor:close()
  self.stopping = true
  for _, unit in ipairs(self.units) do
    unit.controller:close()
  end
end

return M
