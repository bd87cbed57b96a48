-- What follows the body of a run: faults are lifted, time passes, and the controller is put to some tests.
local Trial = require("moonloop.testing.explore.trial")
local tables = require("moonloop.internal.util.tables")

local M = {}

---What the controller did when it should have had nothing to do.
---@class ml.explore.Stir
---@field requests ml.explore.Request[]
---@field complains boolean it failed, or warned of something

---What was left when the owners had been deleted.
---@class ml.explore.Remains
---@field state ml.explore.State
---@field requests ml.explore.Request[] those since
---@field failure? string of a pass, while only the owners had been deleted

---The parts are filled in order, as far as the run gets.
---@class ml.explore.Outcome
---@field plan ml.explore.Plan
---@field ledger ml.explore.Ledger
---@field points ml.explore.Point[]
---@field restless? string
---@field breach? ml.testing.Breach
---@field state? ml.explore.State at rest
---@field observed? ml.explore.State likewise, with its uids and times as they are; only without faults
---@field requests? ml.explore.Request[] those until then
---@field changes? ml.explore.Change[] likewise
---@field failing? table<string, string> by then
---@field unlabelled? boolean an object had left a reconciler's `labels` by then
---@field rerun? ml.explore.Stir
---@field restart? ml.explore.Stir only without faults
---@field remains? ml.explore.Remains only without faults, or when one deleted the owners

---@param subject ml.explore.Subject
---@param act fun()
---@return ml.explore.Stir
local function stir(subject, act)
  local all, requests = subject.ledger.requests, {}
  local first = #all + 1
  local complains = subject:complains(act)
  return { requests = table.move(all, first, #all, 1, requests), complains = complains }
end

---@param subject ml.explore.Subject
---@param seconds number
local function wait(subject, seconds)
  local process = assert(subject:process())
  process:advance(seconds)
  process:settle()
end

---@param subject ml.explore.Subject
---@param horizon number
---@return ml.explore.Remains
local function dismantle(subject, horizon)
  local failure
  local requests = stir(subject, function()
    if not subject.dismantled then
      subject:delete_owners()
    end
    wait(subject, horizon)
    failure = subject.ledger.failing[tables.sorted_keys(subject.ledger.failing)[1]]
    -- A finalizer may rightly wait for other objects to go.
    for _, object in pairs(subject.ledger.objects) do
      if object.metadata.deletionTimestamp then
        subject:delete(tables.shallow(subject.ledger.objects))
        return wait(subject, horizon)
      end
    end
  end).requests
  return { state = subject.ledger:state(), requests = requests, failure = failure }
end

---@param trial ml.explore.Trial
---@param outcome ml.explore.Outcome
local function fill(trial, outcome)
  local plan, subject = trial.plan, assert(trial.subject)
  trial.injector:before(math.huge)
  local process = subject:release()
  if subject.dismantled then
    outcome.remains = dismantle(subject, plan.horizon)
    return
  end
  -- All runs end at the same time, so that what expires does so in each.
  local ending = plan.survey.steps[plan.cut].ended + plan.horizon + (plan.shifted and Trial.SHIFT or 0)
  wait(subject, math.max(ending - subject.world.now, plan.horizon / 3))
  local ledger = subject.ledger
  outcome.state, outcome.requests = ledger:state(), tables.shallow(ledger.requests)
  outcome.changes, outcome.failing = tables.shallow(ledger.changes), tables.shallow(ledger.failing)
  -- Other runs are compared with this one. Of a shifted run, only the state is wanted.
  local reference = not (plan.faults[1] or plan.shifted)
  outcome.observed, outcome.unlabelled = reference and ledger:observe() or nil, subject:has_unlabelled()
  subject:trace("explore", "at rest; running every key again")
  outcome.rerun = stir(subject, function()
    -- A key that polls may have run at this very instant, and would write the same time again.
    process:advance(1)
    process:run_every_key()
  end)
  if reference then
    subject:trace("explore", "restarting")
    outcome.restart = stir(subject, function()
      subject:crash(process)
      process:settle()
    end)
    outcome.remains = dismantle(subject, plan.horizon)
  end
end

---@param trial ml.explore.Trial whose body has ended
---@return ml.explore.Outcome? outcome nil if the run says nothing
function M.conclude(trial)
  local subject = trial.subject
  if not subject or trial.stopped ~= "cut" and trial.stopped ~= "restless" then
    return nil
  end
  local outcome = { plan = trial.plan, ledger = subject.ledger, points = trial.points }
  -- A stand-in may raise on a request that its spec never led to.
  local ok = trial.stopped == "cut"
  if ok then
    ok, trial.raised = pcall(fill, trial, outcome)
  end
  outcome.restless, outcome.breach = subject.world.restless, subject.world.breach
  local meaningful = outcome.restless or ok or outcome.rerun
  return meaningful and trial.injector.struck == #trial.plan.faults and outcome or nil
end

return M
