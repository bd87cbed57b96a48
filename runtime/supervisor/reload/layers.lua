-- What the user has given a running process: a folder, --config, and a ConfigMap over both. Each layer is
-- edited and judged by itself. They go through probation, and are rolled back, together.
local failure = require("supervisor.failure")
local gauges = require("supervisor.gauges")
local judge = require("supervisor.reload.judge")
local log = require("supervisor.log")
local revisions = require("supervisor.sources.revision")
local sources = require("supervisor.sources")
local tables = require("moonloop.internal.util.tables")
local tasks = require("supervisor.tasks")
local verdicts = require("supervisor.reload.verdict")

---@alias supervisor.Layer "folder"|"config"|"configmap"
---@alias supervisor.Stack table<supervisor.Layer, supervisor.Revision>

---Whoever follows a layer's source, and remembers what became of its edits.
---@class supervisor.Keeper
---@field changed fun(self: self) what runs, or its probation
---@field rolled_back fun(self: self, verdict: supervisor.Verdict)

---@class supervisor.EditOptions
---@field rehearse? boolean
---@field trial? boolean judge it, but swap nothing
---@field terms? supervisor.Terms
---@field unguarded? boolean there is no probation
---@field undo? boolean as in supervisor.ReloadOptions
---@field canary? string a selector

---Another revision of the ConfigMap, for some objects.
---@class supervisor.CanaryEdit
---@field revision supervisor.Revision
---@field selector string
---@field terms supervisor.Terms

---@alias supervisor.LastRefusal { verdict: supervisor.Verdict, revision: supervisor.Revision, at: number }

---@class supervisor.Layers
---@field supervisor supervisor.Supervisor
---@field running supervisor.Stack
---@field proven supervisor.Stack the last that finished probation
---@field earlier supervisor.Stack for each layer that has changed, what was proven before that
---@field terms supervisor.Terms
---@field resumed table<supervisor.Layer, supervisor.Terms?> those on which each layer is to start
---@field canary? supervisor.CanaryEdit
---@field keepers table<supervisor.Layer, supervisor.Keeper>
---@field refusals table<supervisor.Layer, supervisor.LastRefusal?>
---@field private setup supervisor.Setup
---@field private rolls_back boolean
---@field private busy? boolean
local Layers = {}
Layers.__index = Layers

local M = {}

---@param supervisor supervisor.Supervisor
---@param setup supervisor.Setup
---@param rolls_back boolean
---@return supervisor.Layers
function M.new(supervisor, setup, rolls_back)
  local empty = revisions.of()
  local self = setmetatable({ supervisor = supervisor, setup = setup, rolls_back = rolls_back }, Layers)
  self.running = { folder = empty, config = setup.file, configmap = empty }
  self.proven, self.earlier, self.keepers, self.terms = tables.shallow(self.running), {}, {}, {}
  self.refusals, self.resumed = {}, {}
  supervisor.probations.listener = {
    proved = function()
      log.info("probation finished", { version = self:version(self.running).name })
      self:prove()
    end,
    ---@async
    failed = function(probation, canary)
      self:fail(probation, canary)
    end,
    progressed = function()
      self:tell_keepers()
    end,
  }
  return self
end

---@param stack supervisor.Stack
---@param layer supervisor.Layer
---@param revision supervisor.Revision
---@return supervisor.Stack
local function with(stack, layer, revision)
  stack = tables.shallow(stack)
  stack[layer] = revision
  return stack
end

---@param stack supervisor.Stack
---@return supervisor.Version
function Layers:version(stack)
  return {
    name = (self.keepers.configmap and stack.configmap or stack.folder).version,
    overlay = sources.stack(stack.folder.overlay, stack.configmap.overlay),
    setup = self.setup:with(stack.config, stack.configmap),
  }
end

---The settings that --set gives, each as NAME.KEY.
---@return string[]
function Layers:flags()
  local names = {}
  for controller, set in tables.sorted_pairs(self.setup.set) do
    for key in tables.sorted_pairs(set) do
      names[#names + 1] = controller .. "." .. key
    end
  end
  return names
end

---@private
---@param stack supervisor.Stack
---@return boolean
function Layers:is_proven(stack)
  local proven = self.proven
  return stack.folder.id == proven.folder.id
    and stack.config.id == proven.config.id
    and stack.configmap.id == proven.configmap.id
end

---@param layer supervisor.Layer
---@return boolean
function Layers:on_probation(layer)
  return self.running[layer].id ~= self.proven[layer].id
end

---@private
function Layers:show_versions()
  local function describe(stack)
    local digests = stack.config.digest .. "+" .. stack.configmap.digest
    return { version = self:version(stack).name, settings = digests:match("^%+?(.-)%+?$") }
  end
  gauges.show_scripts(self.supervisor.names, {
    main = describe(self.running),
    canary = self.canary and describe(with(self.running, "configmap", self.canary.revision)),
  })
end

function Layers:tell_keepers()
  for _, keeper in pairs(self.keepers) do
    keeper:changed()
  end
end

---Takes what runs as proven.
---@param only? supervisor.Layer the others stay on probation
function Layers:prove(only)
  for layer, revision in pairs(self.running) do
    if layer == (only or layer) and self:on_probation(layer) then
      self.earlier[layer], self.proven[layer] = self.proven[layer], revision
    end
  end
  if self:is_proven(self.running) then
    self.terms = {}
    self.supervisor.probations:finish()
  end
  self:tell_keepers()
end

---@private
---@param stack supervisor.Stack
---@param canary? supervisor.CanaryEdit
---@param options supervisor.EditOptions
---@return supervisor.ReloadOptions
function Layers:options_for(stack, canary, options)
  return {
    rehearse = options.rehearse,
    trial = options.trial,
    undo = options.undo,
    terms = options.terms,
    proven = not (options.unguarded or self:is_proven(stack)) and self:version(self.proven) or nil,
    canary = canary and {
      version = self:version(with(stack, "configmap", canary.revision)),
      selector = canary.selector,
      terms = canary.terms,
    },
  }
end

---The layers share one probation, so it has the strictest of their terms.
---@private
---@return supervisor.Terms
function Layers:resumed_terms()
  local force, deleted = nil, {}
  for layer in pairs(self.running) do
    local terms = self:on_probation(layer) and (self.resumed[layer] or {})
    if terms then
      force = force ~= false and terms.force == true
      for name, count in pairs(terms.deleted or {}) do
        deleted[name] = math.max(deleted[name] or 0, count)
      end
    end
  end
  return { force = force or nil, deleted = deleted }
end

---Starts the controllers on `running`, `proven` and `canary`. Raises a failure, and starts nothing, if any
---does not load.
---@async
function Layers:start()
  self.terms = self:resumed_terms()
  self.supervisor:start(
    self:version(self.running),
    self:options_for(self.running, self.canary, { terms = self.terms })
  )
  self:show_versions()
  if not self.supervisor.probations:active() then
    self:prove()
  end
end

---Rehearses an edit before anything runs, with nothing to compare it with.
---@async
---@param revision supervisor.Revision of the ConfigMap
---@return string? refusal
function Layers:rehearse(revision)
  local supervisor, refusal = self.supervisor, nil
  local version = self:version(with(self.running, "configmap", revision))
  for _, name in ipairs(supervisor.names) do
    refusal = refusal
      or judge({
        engine = supervisor.engine,
        limits = supervisor.limits,
        dry_run = supervisor.dry_run,
        name = name,
        version = version,
      })
  end
  return refusal
end

---Runs `work` once no other edit is under way. An error of ours in it refuses the edit.
---@private
---@async
---@param verdict supervisor.Verdict
---@param work async fun()
function Layers:in_turn(verdict, work)
  local engine = self.supervisor.engine
  tasks.await(engine, function()
    return not self.busy
  end)
  self.busy = true
  local ok, raised = xpcall(work, failure.trace)
  self.busy = false
  engine:notify()
  if not ok then
    verdict.accepted, verdict.error = false, tostring(raised)
  end
end

---@private
---@async
---@param stack supervisor.Stack
---@param canary? supervisor.CanaryEdit
---@param options supervisor.EditOptions
---@param verdict supervisor.Verdict
function Layers:swap(stack, canary, options, verdict)
  self.supervisor:reload(self:version(stack), self:options_for(stack, canary, options), verdict)
  if verdict.accepted and not options.trial then
    self.running, self.canary = stack, canary
    self:show_versions()
    self.terms = verdict.controllers[1] and options.terms or self.terms
    if self.supervisor.probations:active() then
      self:tell_keepers()
    else
      self:prove()
    end
  end
end

---@async
---@param layer supervisor.Layer
---@param revision supervisor.Revision
---@param options supervisor.EditOptions
---@return supervisor.Verdict verdict for the caller to announce
function Layers:edit(layer, revision, options)
  local verdict = verdicts.new(revision)
  options, verdict.canary = tables.shallow(options), options.canary
  ---@async
  self:in_turn(verdict, function()
    local stack, canary = with(self.running, layer, revision), layer ~= "configmap" and self.canary or nil
    if options.canary then
      stack, canary =
        self.running, { revision = revision, selector = options.canary, terms = options.terms or {} }
      -- Forcing a canary does not vouch for the scripts beside it.
      options.terms = self.terms
    elseif self:is_proven(stack) then
      -- Going back needs no rehearsal: it would only object to undoing the harm.
      options.rehearse, options.undo =
        false, options.undo or self.canary ~= nil or not self:is_proven(self.running)
    elseif options.terms and options.terms.force and revision.id == self.running[layer].id then
      -- To force what is already running vouches for it.
      options.unguarded = true
    end
    self:swap(stack, canary, options, verdict)
  end)
  if not verdict.accepted then
    self.refusals[layer] = { verdict = verdict, revision = revision, at = os.time() }
  end
  return verdict
end

---@async
---@param probation supervisor.Probation that has failed
---@param only_canary boolean
function Layers:fail(probation, only_canary)
  local reason, undone = tostring(probation.failure), verdicts.new(self.running.folder)
  if not self.rolls_back then
    return log.error(
      "the new scripts failed their probation, and --on-regression keeps them",
      { error = reason }
    )
  end
  ---@async
  self:in_turn(undone, function()
    local failed, stack = {}, only_canary and self.running or tables.shallow(self.proven)
    for layer, revision in pairs(self.running) do
      failed[layer] = revision.id ~= stack[layer].id and revision or nil
    end
    local selector = self.canary and self.canary.selector
    failed.configmap = self.canary and self.canary.revision or failed.configmap
    -- Another edit may have had its turn first.
    for _, each in ipairs(self.supervisor.probations:all()) do
      if each.probation == probation then
        self:swap(stack, nil, { undo = true, terms = self.terms }, undone)
      end
    end
    for layer, revision in pairs(undone.accepted and failed or {}) do
      local verdict = verdicts.new(revision, reason, undone.controllers)
      verdict.rolled_back, verdict.forceable, verdict.controller = true, true, probation.script.name
      verdict.canary = layer == "configmap" and selector or nil
      self.refusals[layer] = { verdict = verdict, revision = revision, at = os.time() }
      self.keepers[layer]:rolled_back(verdict)
    end
  end)
  if undone.error then
    log.error(
      "the new scripts failed their probation, and cannot be rolled back",
      { error = reason, cause = undone.error }
    )
  end
end

return M
