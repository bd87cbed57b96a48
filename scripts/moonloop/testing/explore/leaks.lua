-- What must not be left once the owners are deleted.
local Ledger = require("moonloop.testing.explore.ledger")
local json = require("moonloop.json")
local state = require("moonloop.testing.explore.state")
local tables = require("moonloop.internal.util.tables")

local M = {}

local HEADLINE = "something is left after the owners are deleted"

---The request with which the controller last added, and removed, each finalizer.
---@param ledger ml.explore.Ledger
---@return table<string, ml.explore.Request> added
---@return table<string, ml.explore.Request> removed
local function finalizers(ledger)
  local added, removed = {}, {}
  for _, change in ipairs(ledger.changes) do
    local old = change.old and change.old.metadata.finalizers or {}
    local new = change.new and change.new.metadata.finalizers or {}
    for _, name in ipairs(change.request and new or {}) do
      added[name] = not tables.index_of(old, name) and change.request or added[name]
    end
    for _, name in ipairs(change.request and old or {}) do
      removed[name] = not tables.index_of(new, name) and change.request or removed[name]
    end
  end
  return added, removed
end

---Why a finalizer may be waiting for something that only the spec could do.
---@param run ml.explore.Outcome
---@param ours table<string, any> finalizers
---@return string?
local function reason_to_wait(run, ours)
  for _, object in pairs(run.ledger.objects) do
    for _, name in ipairs(object.metadata.deletionTimestamp and object.metadata.finalizers or {}) do
      if not ours[name] then
        return "another program's finalizer holds an object"
      end
    end
  end
  local status, refused
  for _, request in ipairs(run.remains.requests) do
    local change = request.changes[1]
    if
      change
      and change.new
      and run.ledger.makers[change.subject]
      and not change.new.metadata.deletionTimestamp
    then
      return "it may be waiting for a child that it changed"
    end
    status = request.status or status
    refused = refused or status == 0 or status and status >= 400 and status ~= 404
  end
  if refused or status and status ~= 404 and not run.remains.failure then
    return "it may be waiting for the spec's `http` function"
  end
end

---@param text string
---@param word string
---@return boolean
local function mentions(text, word)
  return text:find("%f[%w]" .. word:gsub("%p", "%%%0") .. "%f[%W]") ~= nil
end

---Whether the object was made for an owner that has gone, and belongs to nothing else.
---@param ledger ml.explore.Ledger
---@param subject string
---@return boolean abandoned
---@return boolean? named it bears its owner's name, so it is not one that owners share
local function abandoned(ledger, subject)
  local object, maker = ledger.objects[subject], ledger.makers[subject]
  local owner = maker and maker.owner
  if not owner or maker.parting or ledger.objects[owner] or object.metadata.deletionTimestamp then
    return false
  end
  local text = json.encode(object)
  for _, other in pairs(ledger.objects) do
    if other ~= object and text:find(other.metadata.uid, 1, true) then
      return false
    end
  end
  local name, named = owner:match("[^ /]*$"), false
  for key, value in pairs(state.add({}, subject, object)) do
    local path = key:match("%z(.*)$")
    named = named or path ~= "metadata.namespace" and (mentions(value, name) or mentions(path, name))
  end
  return object.kind ~= "Event", named
end

---@type ml.explore.Oracle
function M.after_owners(run, references)
  if not run.remains or run.plan.cut ~= references.final then
    return nil
  end
  local ledger, sure, unsure = run.ledger, { details = {} }, { details = {} }
  local function add(detail, line, excuse)
    local finding = excuse and unsure or sure
    finding.line, finding.excuse = finding.line or line, finding.excuse or excuse
    table.insert(finding.details, detail)
  end
  local added, lifted = finalizers(ledger), select(2, finalizers(references.survey))
  local failure = run.remains.failure
  for subject, object in tables.sorted_pairs(ledger.objects) do
    for _, name in ipairs(object.metadata.finalizers or {}) do
      -- If the spec gets it lifted, and no pass fails, it waits for one of the spec's later steps.
      if added[name] and (failure or not lifted[name]) then
        local detail = ("%s: keeps the finalizer %s%s"):format(
          subject,
          name,
          failure and "; " .. failure or ""
        )
        add(detail, failure and Ledger.line_in(failure) or added[name].line, reason_to_wait(run, added))
      end
    end
    local left, named = abandoned(ledger, subject)
    if left then
      local maker = ledger.makers[subject]
      add(
        ("%s: made for %s"):format(subject, maker.owner),
        maker.line,
        not named and "its owners may share it" or nil
      )
    end
  end
  local finding = sure.details[1] and sure or unsure
  finding.headline, finding.may_pass = HEADLINE, true
  return finding
end

---For a run whose owners were deleted in mid-pass.
---@type ml.explore.Oracle
function M.beyond_clean(run, references)
  local clean, extra, held = references.clean, {}, nil
  if not (run.remains and clean.remains) then
    return nil
  end
  -- Outside the cluster, a controller that never cleans up there, or has not written yet, is not to blame.
  local wrote, cleans_up = false, false
  for _, request in ipairs(run.ledger.requests) do
    wrote = wrote or request.call.type == "http" and request.writes
  end
  for _, difference in ipairs(state.differences(clean.state, clean.remains.state)) do
    cleans_up = cleans_up or wrote and difference.subject == state.OBSERVED
  end
  local function count(of, group)
    local total = 0
    for key, value in pairs(of) do
      local counts = group == state.OBSERVED and value ~= "{}" or group ~= state.OBSERVED and key:find("%z$")
      total = total + (counts and key:match("^[^ %z]*") == group and 1 or 0)
    end
    return total
  end
  for _, difference in ipairs(state.differences(clean.remains.state, run.remains.state)) do
    local object, group = run.ledger.objects[difference.subject], difference.subject:match("^%S*")
    local left = object
        and difference.path == ""
        and (run.ledger.makers[difference.subject] or object.metadata.deletionTimestamp)
      or not object and cleans_up and difference.actual ~= "{}"
    -- Names may be random, so there must also be more of them.
    if
      left
      and not difference.expected
      and count(run.remains.state, group) > count(clean.remains.state, group)
    then
      extra[#extra + 1] = difference
      held = held or object and object.metadata.deletionTimestamp
    end
  end
  local words = { changed = "%s without the fault, %s with it", extra = "left over", missing = "" }
  return {
    headline = HEADLINE,
    details = state.describe(extra, words),
    line = run.plan.faults[1].line,
    excuse = held and reason_to_wait(run, (finalizers(run.ledger))) or nil,
    may_pass = true,
  }
end

return M
