-- Which scripts a replica starts on. The last accepted ones come first, so that an edit made while no
-- replica ran is judged like any other.
local edits = require("supervisor.configmap.edit")
local failure = require("supervisor.failure")
local log = require("supervisor.log")
local revisions = require("supervisor.sources.revision")
local state = require("supervisor.configmap.state")
local tables = require("moonloop.internal.util.tables")

local M = {}

---What to fall back on, best first. Replicas whose --controllers have just changed have nothing of their
---own, and take the scripts of the replicas that they share a controller with.
---@param view supervisor.View
---@param names string[]
---@return supervisor.Target[]
local function fallbacks(view, names)
  local settings = view.edit and view.edit.settings or ""
  local own, targets = state.target(view.group, settings), {}
  if own then
    local alone = own.canary and { accepted = own.accepted, previous = own.previous, terms = own.terms }
    targets = { own, alone }
    targets[#targets + 1] = own.previous and { accepted = own.previous }
  end
  for name, group in tables.sorted_pairs(own and {} or view.status.groups) do
    for controller in name:gmatch("[^,]+") do
      local shared = tables.index_of(names, controller) and group.accepted
      targets[#targets + 1] = shared and { accepted = { version = shared, settings = settings } } or nil
    end
  end
  return targets
end

---@param layers supervisor.Layers
---@param revision supervisor.Revision
---@param proven? supervisor.Revision
---@return supervisor.Failure? why they do not load
local function try(layers, revision, proven)
  layers.running.configmap, layers.proven.configmap = revision, proven or revision
  local ok, raised = xpcall(layers.start, failure.trace, layers)
  return not ok and (failure.is(raised) and raised or error(raised, 0)) or nil
end

---@async
---@param layers supervisor.Layers
---@param maps supervisor.ConfigMaps
---@param view supervisor.View
---@param target supervisor.Target
---@return any problem
local function try_target(layers, maps, view, target)
  local revision, err = state.load(maps, view, target.accepted)
  local proven = target.terms and state.load(maps, view, assert(target.previous))
  local canary = target.canary and state.load(maps, view, target.canary)
  if not revision or target.canary and not canary then
    return err or "the canary's saved copy is missing"
  end
  layers.resumed.configmap = target.terms
  layers.canary = canary
    and { revision = canary, selector = target.canary.selector, terms = { force = target.canary.force } }
  local problem = try(layers, revision, proven)
  layers.canary = not problem and layers.canary or nil
  return problem
end

---Why an edit may not be started on, though there is nothing to compare it with.
---@async
---@param layers supervisor.Layers
---@param edit supervisor.Edit
---@param verdict supervisor.SavedVerdict?
---@param rehearse boolean
---@return string?
local function objection(layers, edit, verdict, rehearse)
  if verdict and edits.judged_by(verdict, edit) and not verdict.accepted then
    return verdict.error
  end
  return edit.error or rehearse and not edits.is_forced(edit) and layers:rehearse(edit.revision) or nil
end

---Starts the controllers, and does not wait after that. Raises a failure that is worth retrying.
---@async
---@param layers supervisor.Layers
---@param maps supervisor.ConfigMaps
---@param view supervisor.View
---@return supervisor.Failure? why nothing can be started
function M.start(layers, maps, view)
  local edit, targets = view.edit, fallbacks(view, layers.supervisor.names)
  for _, target in ipairs(targets) do
    local version, problem = target.accepted.version, try_target(layers, maps, view, target)
    if not problem then
      if not (edit and state.is(target.canary or target.accepted, edit.revision)) then
        log.warn("starting on the last accepted scripts, which the ConfigMap does not hold", {
          version = version,
          configmap = maps:show(""),
        })
      end
      return nil
    end
    log.error("cannot start on accepted scripts", { version = version, error = tostring(problem) })
  end

  -- Only a first start is taken on trust, as one from a folder is.
  local has_past = targets[1] ~= nil or view.unusable ~= nil
  if not edit then
    local problem = has_past and "no accepted scripts can be run" or try(layers, revisions.of())
    failure.check(not problem, ("there is no ConfigMap %s, and %s"):format(maps:show(""), tostring(problem)))
    local fields = { configmap = maps:show(""), version = revisions.of().version }
    return log.warn("the ConfigMap does not exist yet, so the scripts below it run alone", fields)
  end
  local problem = objection(layers, edit, view.group.verdict, has_past) or try(layers, edit.revision)
  if not problem or failure.is(problem) and problem.code == 2 then
    return problem --[[@as supervisor.Failure?]]
  end
  local message =
    "version %s in the ConfigMap %s cannot be run, and there are no accepted scripts to fall back on: %s"
  return failure.new(message:format(edit.version, maps:show(""), tostring(problem)))
end

return M
