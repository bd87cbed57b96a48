-- Judges new scripts by running them beside the old ones, on live objects, before they are swapped in.
local stage = require("host.stage")
local tables = require("moonloop.internal.tables")

local M = {}

---Objects for each reconciler. Enough to meet a fault of one object in ten, 99 times in 100.
local SAMPLE = 48

---@class host.RehearsalOptions: host.StageOptions
---@field running? host.Overlay the scripts that `base` runs
---@field max_deletes integer

---@class host.Rehearsal
---@field options host.RehearsalOptions
---@field baseline? host.Stage|false the running scripts, loaded when first needed

---What the running scripts do with the same key: their errors and deletions are not the edit's doing.
---@async
---@param self host.Rehearsal
---@param report host.Report
---@return host.Report?
local function precedent(self, report)
  if self.baseline == nil then
    local options = tables.shallow(self.options)
    options.overlay = self.options.running
    self.baseline = self.options.running and stage.open(options) or false
  end
  local baseline = self.baseline
  return baseline and baseline:run_one(report.reconciler, report.key) or nil
end

---@param report host.Report
---@return string
local function subject(report)
  return report.object and ("%s %s"):format(report.reconciler, report.object) or report.reconciler
end

---@async
---@param self host.Rehearsal
---@param sample? integer nil for every object
---@return string? refusal
---@return number? estimate of the deletions among all objects
local function play(self, sample)
  local trial, err = stage.open(self.options)
  if not trial then
    return err
  end
  local limit, counted, estimate, widest = self.options.max_deletes, 0, 0, 1
  local refusal
  for _, reconciler in ipairs(trial:reconcilers()) do
    local keys, total = trial.controller:sample(reconciler.name, sample)
    -- A singleton may delete on account of any sampled object.
    local scale = reconciler.kind and total / math.max(#keys, 1) or widest
    widest = math.max(widest, scale)
    ---@async
    refusal = refusal
      or trial:run(reconciler.name, keys, function(report)
        local deletions = stage.deletions(report)
        local before = (deletions > 0 or stage.failed(report)) and precedent(self, report) or nil
        if stage.failed(report) and not stage.failed(before) then
          return ("%s (rehearsing %s)"):format(report.error, subject(report))
        end
        deletions = math.max(0, deletions - stage.deletions(before))
        counted, estimate = counted + deletions, estimate + deletions * scale
        if counted > limit and (not sample or widest == 1) then
          local message = "it would delete at least %d things (rehearsing %s), and --max-reload-deletes is %d"
          return message:format(counted, subject(report), limit)
        end
      end)
  end
  trial:close()
  return refusal, estimate
end

---@async
---@param options host.RehearsalOptions
---@return string? refusal nil if the scripts may run
function M.judge(options)
  ---@type host.Rehearsal
  local self = { options = options }
  local refusal, estimate = play(self, SAMPLE)
  -- A sample can overstate, so a refusal for deletions always rests on a count.
  if not refusal and estimate > options.max_deletes then
    refusal = play(self, nil)
  end
  if self.baseline then
    self.baseline:close()
  end
  return refusal
end

return M
