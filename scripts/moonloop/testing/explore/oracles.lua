-- The checks that every run must pass, whatever its spec asserts.
local Ledger = require("moonloop.testing.explore.ledger")
local deletions = require("moonloop.testing.explore.deletions")
local excuses = require("moonloop.testing.explore.excuses")
local leaks = require("moonloop.testing.explore.leaks")
local state = require("moonloop.testing.explore.state")
local tables = require("moonloop.internal.util.tables")

local M = {}

---@class ml.explore.Finding
---@field headline string which also tells the oracles apart
---@field details string[]
---@field line? string FILE:LINE
---@field excuse? string why it may be meant, which makes it a warning
---@field may_pass? boolean more time might put it right

---What a run is compared with. The functions make a run when first called, and give nil if it says nothing.
---@class ml.explore.References
---@field survey ml.explore.Ledger of the spec's whole body
---@field ignored string[]
---@field final integer the last cut of this world
---@field clean ml.explore.Outcome the same steps without a fault
---@field again fun(): ml.explore.State? as that, but shifted
---@field fresh fun(): ml.explore.State? of a controller that saw only the final inputs

---@alias ml.explore.Oracle fun(run: ml.explore.Outcome, with: ml.explore.References): ml.explore.Finding?

local AGAINST_CLEAN =
  { changed = "%s without the fault, %s with it", extra = "left over", missing = "missing" }
local AGAINST_FRESH = {
  changed = "%s, but %s after a fresh start",
  extra = "only there after a fresh start",
  missing = "missing after a fresh start",
}
local BY_WRITE = { changed = "was %s, became %s", extra = "created", missing = "deleted" }

---@param text string
---@param references ml.explore.References
---@return boolean
local function ignored(text, references)
  for _, part in ipairs(references.ignored) do
    if text:find(part, 1, true) then
      return true
    end
  end
  return false
end

---@param differences ml.explore.Difference[]
---@param references ml.explore.References
---@return ml.explore.Difference[]
local function heeded(differences, references)
  local kept = {}
  for _, difference in ipairs(differences) do
    kept[#kept + 1] = not ignored(state.place(difference), references) and difference or nil
  end
  return kept
end

---@param actual ml.explore.State
---@param references ml.explore.References
---@return ml.explore.Difference[]
local function from_clean(actual, references)
  local clean = assert(references.clean.state)
  local differences = heeded(state.differences(clean, actual), references)
  local again = differences[1] and references.again()
  return again and state.without_noise(differences, clean, again) or differences
end

---The line of the last write to a subject.
---@param subject string
---@param ... ml.explore.Request[] the first list that has one decides
---@return string?
local function writer_of(subject, ...)
  for _, requests in ipairs({ ... }) do
    for i = #requests, 1, -1 do
      local request = requests[i]
      local target = request.changes[1] and request.changes[1].subject
        or request.call.type == "http" and request.writes and request.changed ~= false and state.OBSERVED
      if target == subject and request.line then
        return request.line
      end
    end
  end
end

---@type ml.explore.Oracle
local function comes_to_rest(run)
  local last = run.ledger.requests[#run.ledger.requests]
  return run.restless
      and { headline = "it never comes to rest", details = { run.restless }, line = last and last.line }
    or nil
end

---@type ml.explore.Oracle
local function no_slip(run, references)
  local known = {}
  for _, ledger in ipairs({ references.survey, run.plan.faults[1] and references.clean.ledger }) do
    for _, slip in ipairs(ledger.slips) do
      known[slip] = true
    end
  end
  for _, slip in ipairs(run.ledger.slips) do
    if not known[slip] then
      return { headline = "the script slips", details = { slip }, line = Ledger.line_in(slip) }
    end
  end
end

---@type ml.explore.Oracle
local function invariants_hold(run, references)
  local breach = run.breach
  if breach and not (run.plan.faults[1] and references.clean.breach) then
    return {
      headline = "an invariant is broken",
      details = { breach.message },
      line = Ledger.line_of(breach.call),
    }
  end
end

---@type ml.explore.Oracle
local function same_end(run, references)
  local differences = from_clean(run.state, references)
  if not differences[1] then
    return nil
  end
  local fault = run.plan.faults[#run.plan.faults]
  return {
    headline = "it ends in another state",
    details = state.describe(differences, AGAINST_CLEAN),
    line = not fault.hides and fault.line
      or writer_of(differences[1].subject, references.clean.requests, run.requests),
    excuse = excuses.for_ending(differences, run, references),
    may_pass = true,
  }
end

---@type ml.explore.Oracle
local function recovers(run, references)
  local actor = not next(references.clean.failing) and tables.sorted_keys(run.failing)[1]
  if actor then
    local message = run.failing[actor]
    local details = { ("%s: %s"):format(actor:gsub("%s+$", ""), message) }
    local line = Ledger.line_in(message)
    return { headline = "it never stops failing", details = details, line = line, may_pass = true }
  end
end

---@param headline string
---@param stir? ml.explore.Stir
---@param run ml.explore.Outcome
---@param references ml.explore.References
---@return ml.explore.Finding?
local function quiet(headline, stir, run, references)
  local finding = { headline = headline, details = {}, may_pass = true }
  for _, request in ipairs(stir and stir.requests or {}) do
    for _, line in ipairs(state.describe(heeded(Ledger.effect(request), references), BY_WRITE)) do
      finding.line = finding.line or request.line
      table.insert(finding.details, line)
    end
  end
  if run.ledger.gave_up or next(run.failing) then
    finding.excuse = "a pass had failed, and this tried it again"
  end
  return finding.details[1] and finding or nil
end

---@type ml.explore.Oracle
local function rerun_is_quiet(run, references)
  local headline, clean =
    "at rest, another pass still writes: a missed wake-up, or a value that always changes", references.clean
  if run == clean or not quiet(headline, clean.rerun, clean, references) then
    return quiet(headline, run.rerun, run, references)
  end
end

---@type ml.explore.Oracle
local function restart_is_quiet(run, references)
  return quiet("at rest, a restart writes: something is known only in memory", run.restart, run, references)
end

---@type ml.explore.Oracle
local function history_is_irrelevant(run, references)
  local final = run.plan.cut == references.final
  local fresh = final and references.fresh()
  local differences = fresh and from_clean(fresh, references) or {}
  return differences[1]
      and {
        headline = "a fresh start on the final inputs ends in another state",
        details = state.describe(differences, AGAINST_FRESH),
        line = writer_of(differences[1].subject, run.requests),
        excuse = "it depends on history",
        may_pass = true,
      }
    or nil
end

---Of those in one list, only the first to object is heard, as the rest would say the same in other words.
---@type table<string, ml.explore.Oracle[][]>
local ORACLES = {
  always = { { comes_to_rest }, { no_slip }, { invariants_hold } },
  clean = { { rerun_is_quiet, restart_is_quiet, history_is_irrelevant }, { leaks.after_owners } },
  faulty = { { deletions.only_the_usual, same_end, recovers, rerun_is_quiet } },
  dismantled = { { leaks.beyond_clean } },
}

---@param oracles ml.explore.Oracle[]
---@param run ml.explore.Outcome
---@param references ml.explore.References
---@return ml.explore.Finding?
local function first_objection(oracles, run, references)
  local warning
  for _, oracle in ipairs(oracles) do
    local finding = oracle(run, references)
    local details = {}
    for _, detail in ipairs(finding and finding.details or {}) do
      details[#details + 1] = not ignored(detail, references) and detail or nil
    end
    if finding and details[1] then
      finding.details = details
      if not finding.excuse then
        return finding
      end
      warning = warning or finding
    end
  end
  return warning
end

---@param run ml.explore.Outcome
---@param references ml.explore.References
---@return ml.explore.Finding[]
function M.judge(run, references)
  local more = run.restless and {}
    or run == references.clean and ORACLES.clean
    or run.state and ORACLES.faulty
  local findings = {}
  for _, lists in ipairs({ ORACLES.always, more or ORACLES.dismantled }) do
    for _, oracles in ipairs(lists) do
      findings[#findings + 1] = first_objection(oracles, run, references)
    end
  end
  return findings
end

return M
