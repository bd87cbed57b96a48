-- Judges new scripts by running them beside the old ones, on live objects, before they are swapped in.
local log = require("host.log")
local native = require("host.native")
local stage = require("host.stage")
local tables = require("moonloop.internal.tables")

local M = {}

---Objects for each reconciler. Enough to meet a fault of one object in ten, 99 times in 100.
local SAMPLE = 48
---The part of the whole time that one pass may wait.
local PATIENCE = 1 / 6

---@class host.RehearsalOptions
---@field engine host.Engine
---@field setup host.Setup
---@field name string
---@field overlay host.Overlay
---@field base? host.Controller the running controller
---@field running? host.Overlay the scripts that `base` runs
---@field max_deletes integer
---@field timeout number

---@class host.Rehearsal
---@field options host.RehearsalOptions
---@field deadline number
---@field unlucky? boolean the error that refused it might not happen again
---@field baseline? host.Stage|false the running scripts, loaded when first needed

---What some scripts would delete.
---@class host.Toll
---@field by_pass table<string, integer> by `stage.subject`
---@field estimate number among all objects
---@field exact boolean no object was left out

---@async
---@param self host.Rehearsal
---@param overlay host.Overlay
---@return host.Stage?
---@return string? error
local function open(self, overlay)
  local options = tables.shallow(self.options) --[[@as host.StageOptions]]
  options.overlay, options.patience = overlay, self.options.timeout * PATIENCE
  return stage.open(options)
end

---An error without what an edit or a second try would change: places, numbers and identifiers.
---@param report host.Report?
---@return string?
local function gist(report)
  return report and report.error and (report.error:gsub("%S+%.lua:%d+: ", ""):gsub("[%w-]*%d[%w-]*", ""))
end

---An error that the running scripts have on the same key is not the edit's doing.
---@async
---@param self host.Rehearsal
---@param report host.Report
---@return string? refusal
local function new_error(self, report)
  if not report.error then
    return nil
  elseif self.baseline == nil then
    self.baseline = self.options.running and open(self, self.options.running) or false
  end
  local baseline = self.baseline
  if not baseline or gist(baseline:run_one(report.reconciler, report.key)) ~= gist(report) then
    self.unlucky = not report.overran
    return ("%s (rehearsing %s)"):format(report.error, stage.subject(report))
  elseif report.stalled then
    log.warn("not rehearsed, since it stalls under the running scripts too", {
      controller = report.controller,
      reconciler = report.reconciler,
    })
  end
end

---@async
---@param self host.Rehearsal
---@param overlay host.Overlay
---@param sample? integer nil for every object
---@param check? async fun(self: host.Rehearsal, report: host.Report): string?
---@return string? refusal
---@return host.Toll
local function play(self, overlay, sample, check)
  ---@type host.Toll
  local toll = { by_pass = {}, estimate = 0, exact = true }
  local trial, refusal = open(self, overlay)
  if not trial then
    return refusal, toll
  end
  local widest = 1
  for _, reconciler in ipairs(trial:reconcilers()) do
    local keys, total = trial.controller:sample(reconciler.name, sample)
    -- A singleton may delete on account of any sampled object.
    local scale = reconciler.kind and total / math.max(#keys, 1) or widest
    widest, toll.exact = math.max(widest, scale), toll.exact and #keys == total
    ---@async
    local function visit(report)
      local deletions = stage.deletions(report)
      toll.by_pass[stage.subject(report)] = deletions > 0 and deletions or nil
      toll.estimate = toll.estimate + deletions * scale
      local late = native.monotonic() > self.deadline
      return check and check(self, report)
        or late and ("the rehearsal did not end within --rehearsal-timeout, %g s"):format(
          self.options.timeout
        )
        or nil
    end
    refusal = refusal or trial:run(reconciler.name, keys, visit)
  end
  trial:close()
  return refusal, toll
end

---Leaves out what the running scripts are about to delete anyway. They run on every object too: just
---after a start, a singleton that saw only some would take the rest for unwanted.
---@async
---@param self host.Rehearsal
---@param toll host.Toll an exact one
---@return string? refusal
local function too_many(self, toll)
  local running, limit = self.options.running, self.options.max_deletes
  local anyway = running and select(2, play(self, running)).by_pass or {}
  local count, first = 0, nil
  for subject, deletions in tables.sorted_pairs(toll.by_pass) do
    count = count + math.max(0, deletions - (anyway[subject] or 0))
    first = first or count > 0 and subject
  end
  local message = "it would delete %d things, and --max-reload-deletes is %d (rehearsing %s)"
  return count > limit and message:format(count, limit, first) or nil
end

---@async
---@param options host.RehearsalOptions
---@return string? refusal nil if the scripts may run
function M.judge(options)
  ---@type host.Rehearsal
  local self = { options = options, deadline = native.monotonic() + options.timeout }
  local refusal, toll = play(self, options.overlay, SAMPLE, new_error)
  -- A server may have failed under the new scripts, and been back for the running ones.
  if self.unlucky then
    refusal, toll = play(self, options.overlay, SAMPLE, new_error)
  end
  -- A sample can overstate, so a refusal for deletions always rests on a count.
  if not refusal and toll.estimate > options.max_deletes and not toll.exact then
    refusal, toll = play(self, options.overlay, nil, new_error)
  end
  if not refusal and toll.estimate > options.max_deletes then
    refusal = too_many(self, toll)
  end
  if self.baseline then
    self.baseline:close()
  end
  return refusal
end

return M
