-- Which scripts a replica starts on. The last accepted ones come first, so that an edit made while no
-- replica ran is judged like any other.
local failure = require("host.failure")
local log = require("host.log")
local records = require("host.configmap.records")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

local M = {}

---The versions to fall back on, best first. Replicas whose --controllers have just changed have none
---of their own, and take those of the replicas that they share a controller with.
---@param status host.Status
---@param names string[]
---@return string[]
local function fallbacks(status, names)
  local own, versions = status.groups[records.group_name(names)] or {}, {}
  if own.accepted then
    return { own.accepted, own.previous }
  end
  for name, group in tables.sorted_pairs(status.groups) do
    for controller in name:gmatch("[^,]+") do
      versions[#versions + 1] = tables.index_of(names, controller) and group.accepted or nil
    end
  end
  return versions
end

---@param layers host.Layers
---@param overlay host.Overlay
---@return host.Failure? why they do not load
local function try(layers, overlay)
  local ok, raised = xpcall(layers.start, failure.trace, layers, overlay)
  return not ok and (failure.is(raised) and raised or error(raised, 0)) or nil
end

---Why an edit may not be started on, though there is nothing to compare it with.
---@async
---@param layers host.Layers
---@param edit host.Edit
---@param verdict host.SavedVerdict?
---@param rehearse boolean
---@return string?
local function objection(layers, edit, verdict, rehearse)
  if verdict and verdict.edit == edit.id and not verdict.accepted then
    return verdict.error
  end
  local refusal = edit.error
  for _, name in ipairs(rehearse and not edit.force and layers.supervisor.names or {}) do
    refusal = refusal or layers.supervisor:rehearse(name, layers:with("configmap", edit.overlay))
  end
  return refusal
end

---Starts the controllers, and does not wait after that. Raises a failure that is worth retrying.
---@async
---@param layers host.Layers
---@param maps host.ConfigMaps
---@param view host.View
---@return host.Failure? why nothing can be started
function M.start(layers, maps, view)
  local edit, versions = view.edit, fallbacks(view.status, layers.supervisor.names)
  for _, version in ipairs(versions) do
    local current = edit and edit.version == version and edit.overlay
    local overlay, err = current, nil
    if not current then
      overlay, err = records.load(maps, view.status, version)
    end
    local problem = err or try(layers, overlay --[[@as host.Overlay]])
    if not problem then
      if not current then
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
  local has_past = versions[1] ~= nil or view.unusable ~= nil
  if not edit then
    local problem = has_past and "no accepted scripts can be run" or try(layers, {})
    failure.check(not problem, ("there is no ConfigMap %s, and %s"):format(maps:show(""), tostring(problem)))
    local fields = { configmap = maps:show(""), version = sources.version({}) }
    return log.warn("the ConfigMap does not exist yet, so the scripts below it run alone", fields)
  end
  local problem = objection(layers, edit, view.group.verdict, has_past) or try(layers, edit.overlay)
  if not problem or failure.is(problem) and problem.code == 2 then
    return problem --[[@as host.Failure?]]
  end
  local message =
    "version %s in the ConfigMap %s cannot be run, and there are no accepted scripts to fall back on: %s"
  return failure.new(message:format(edit.version, maps:show(""), tostring(problem)))
end

return M
