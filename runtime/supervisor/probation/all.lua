-- Hands records and questions to the probations of all controllers, and says what comes of them.
local native = require("supervisor.native")
local rehearsals = require("supervisor.reload.rehearsal")
local tables = require("moonloop.internal.util.tables")
local tasks = require("supervisor.tasks")

---@class supervisor.Progress
---@field sweep? { done: integer, keys: integer } until the first sweep has ended and been looked into
---@field pending integer keys that are known not to be at rest
---@field example? string one of those
---@field deleted table<string, integer> what the brake has counted, by controller
---@field failure? string

---@class supervisor.ProbationListener
---@field proved fun() the main scripts of all controllers have finished probation
---@field failed async fun(probation: supervisor.Probation, canary: boolean)
---@field progressed fun()

---@class supervisor.Probations
---@field listener supervisor.ProbationListener
---@field private supervisor supervisor.Supervisor
---@field private wake supervisor.Mailbox
---@field private asked supervisor.Mailbox
---@field private observer supervisor.Handle
---@field private questions { unit: supervisor.Unit, question: supervisor.Question }[]
---@field private due number
---@field private shown? { at: number, phase: string[]?, progress: supervisor.Progress? } to the listener
local Probations = {}
Probations.__index = Probations

local PROGRESS_PERIOD = 1

---@param supervisor supervisor.Supervisor
---@return supervisor.Probations
function Probations.new(supervisor)
  local self = { supervisor = supervisor, wake = native.mailbox(), asked = native.mailbox(), questions = {} }
  self.due, self.observer = math.huge, supervisor.engine:observe(self.wake)
  return (setmetatable(self, Probations))
end

function Probations:start()
  tasks.repeatedly(self.review, self)
  tasks.repeatedly(self.answer, self)
end

---@return { unit: supervisor.Unit, slot: supervisor.Slot, probation: supervisor.Probation }[]
function Probations:all()
  local list = {}
  for _, unit in ipairs(self.supervisor.units) do
    for _, slot in ipairs({ unit.main, unit.canary }) do
      list[#list + 1] = slot.probation and { unit = unit, slot = slot, probation = slot.probation }
    end
  end
  return list
end

---Whether the main scripts of any controller are on probation.
---@return boolean
function Probations:active()
  for _, unit in ipairs(self.supervisor.units) do
    if unit.main.probation then
      return true
    end
  end
  return false
end

---Takes over what another replica has counted.
---@param terms supervisor.Terms
function Probations:carry_over(terms)
  for _, unit in ipairs(self.supervisor.units) do
    local brake = unit.main.probation and unit.main.probation.brake or {}
    brake.count = math.max(brake.count or 0, (terms.deleted or {})[unit.name] or 0)
  end
end

---Ends those of the main scripts, and lets the previous ones go.
function Probations:finish()
  for _, unit in ipairs(self.supervisor.units) do
    if unit.previous then
      unit.previous:close()
    end
    local braked = unit.main.probation and unit.main.probation.failure
    unit.previous, unit.main.probation = nil, nil
    unit:guard()
    if braked then
      -- Its keys would otherwise wait out their backoff.
      unit:install(self.supervisor.grace)
    end
  end
end

---@param unit supervisor.Unit
---@param run supervisor.Record|supervisor.Question
function Probations:take(unit, run)
  local probation = unit:probation_of(run)
  if not run.question then
    if probation then
      probation:note(run --[[@as supervisor.Record]])
      self.wake:put("")
    end
  elseif probation and not probation.force and probation:brakes(run) then
    table.insert(self.questions, { unit = unit, question = run })
    self.asked:put("")
  else
    unit.controller:answer(run.question)
  end
end

---@private
---@async
function Probations:answer()
  self.asked:take()
  local asked = table.remove(self.questions, 1)
  local unit, question = asked.unit, asked.question
  local probation = unit:probation_of(question)
  local ok, refusal = true, nil
  -- With no probation left, its scripts were rolled back, or someone has vouched for them.
  if probation and not probation.force and not self.supervisor.stopping then
    ok, refusal = pcall(probation.brake.judge, probation.brake, question)
  elseif probation and not probation.force then
    refusal = "moonloop is stopping"
  end
  if self.supervisor.closed then
    return
  end
  local heard = unit.controller:answer(question.question, refusal and tostring(refusal))
  if heard and probation and not refusal then
    probation.deleting[question.id] = true
  elseif heard and probation and refusal and ok and not self.supervisor.stopping then
    probation:fail(question, refusal)
  end
  self.wake:put("")
end

---@return supervisor.Progress?
function Probations:progress()
  local progress, sweep = nil, { done = 0, keys = 0 }
  for _, each in ipairs(self:all()) do
    local probation, counts = each.probation, each.unit.controller:counts()
    progress = progress or { pending = 0, deleted = {} }
    -- A canary must not hide the count of the main scripts, which a restart goes on from.
    local deleted = math.max(probation.brake.count, progress.deleted[each.unit.name] or 0)
    progress.deleted[each.unit.name] = deleted > 0 and deleted or nil
    progress.failure = progress.failure or probation.reported and probation.failure or nil
    sweep.keys, sweep.done = sweep.keys + counts.keys, sweep.done + math.max(0, counts.keys - counts.unswept)
    progress.sweep = progress.sweep
      or self.supervisor.engine:leads() and not probation:has_swept() and sweep
      or nil
    for _, key in pairs(progress.sweep and {} or probation.pending) do
      local example = ("%s: %s"):format(each.unit.name, rehearsals.subject(key.record))
      progress.pending, progress.example =
        progress.pending + 1, progress.example and progress.example < example and progress.example or example
    end
  end
  return progress
end

---Tells the listener at once of a new phase, and of the rest now and then.
---@private
function Probations:show_progress()
  local now, phase = native.monotonic(), {}
  for _, each in ipairs(self:all()) do
    table.insert(phase, ("%s %s"):format(each.probation:has_swept(), each.probation.brake.count))
  end
  local shown = self.shown or { at = -math.huge }
  if not tables.equal(phase, shown.phase) or now >= shown.at + PROGRESS_PERIOD then
    local progress = self:progress()
    if not tables.equal(phase, shown.phase) or not tables.equal(progress, shown.progress) then
      self.listener.progressed()
    end
    self.shown = { at = now, phase = phase, progress = progress }
  elseif phase[1] then
    self.due = math.min(self.due, shown.at + PROGRESS_PERIOD)
  end
end

---@private
---@async
function Probations:review()
  self.wake:take(self.due < math.huge and math.max(0, self.due - native.monotonic()) or nil)
  repeat
  until not self.wake:poll()
  self.due = math.huge
  -- A key leaves the counts before its record arrives. So count first, and then wait for the records.
  local counts = {}
  for _, each in ipairs(self.supervisor.stopping and {} or self:all()) do
    counts[each.probation] = each.unit.started and each.unit.controller:counts() or nil
  end
  self.supervisor:catch_up()
  for _, each in ipairs(self:all()) do
    local unit, slot, probation = each.unit, each.slot, each.probation
    if self.supervisor.stopping then
      return
    end
    local finished, due = false, math.huge
    if counts[probation] and self.supervisor.engine:leads() then
      finished, due = probation:review(counts[probation])
    end
    self.due = math.min(self.due, due, probation:rollback_due())
    local current = (slot == unit.main or slot == unit.canary) and slot.probation == probation
    if current and probation:rollback_due() <= native.monotonic() then
      self.listener.failed(probation, slot == unit.canary)
      probation.reported = true
    elseif current and finished and slot == unit.main then
      slot.probation = nil
      unit:guard()
      if not self:active() then
        self.listener.proved()
      end
    end
  end
  if not self.supervisor.stopping then
    self:show_progress()
  end
end

return Probations
