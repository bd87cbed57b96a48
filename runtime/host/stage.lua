-- Where scripts are rehearsed: a controller of its own that runs only the keys it is given, on a
-- private view of another's store and facts, and sends no write.
local json = require("moonloop.json")
local native = require("host.native")

---@class host.Stage
---@field script host.Script
---@field controller host.Controller
---@field reports host.Mailbox
---@field patience number
local Stage = {}
Stage.__index = Stage

local M = {}

local WINDOW = 8

---@class host.StageOptions
---@field engine host.Engine
---@field setup host.Setup
---@field name string
---@field overlay host.Overlay
---@field base? host.Controller the running controller
---@field details? boolean the notes of writes carry the objects
---@field timeout number for its watches to list
---@field patience number how long to wait for a pass to end

---The scripts get a state of their own, so that nothing they remember from it reaches a real run.
---@async
---@param options host.StageOptions
---@return host.Stage?
---@return string? error
function M.open(options)
  local mode = { dry_run = true, rehearsal = true, details = options.details }
  local script, err = options.setup:load(options.name, options.overlay, options.engine, mode)
  if not script then
    return nil, err
  end
  err = script:open():await_lists(options.timeout)
  if err then
    script:close()
    return nil, err
  end
  local reports = native.mailbox()
  local controller =
    options.engine:controller({ name = options.name, rehearsal = true, base = options.base }, reports)
  controller:install(script.handle, 0)
  local self = { script = script, controller = controller, reports = reports, patience = options.patience }
  return (setmetatable(self, Stage))
end

function Stage:close()
  self.controller:close()
  self.script:close()
  self.reports:close()
end

---The reconcilers to rehearse: those of objects first, since singletons sum up what they publish.
---@return { name: string, kind?: ml.Kind }[]
function Stage:reconcilers()
  local list = {}
  for _, singletons in ipairs({ false, true }) do
    for _, reconciler in ipairs(self.script.manifest.plan.reconcilers) do
      list[#list + 1] = not reconciler.builtin and (reconciler.kind == nil) == singletons and reconciler
        or nil
    end
  end
  return list
end

---The next report on one of these keys. Others are of passes that were given up on.
---@async
---@param reconciler string
---@param pending table<string, true>
---@return host.Report
function Stage:next_report(reconciler, pending)
  local due = native.monotonic() + self.patience
  while true do
    local text = self.reports:take(math.max(0, due - native.monotonic()))
    local report = text and json.decode(text)
    if not report then
      local key = next(pending) --[[@as string]]
      return {
        controller = self.script.name,
        reconciler = reconciler,
        key = key,
        object = key ~= "" and key:gsub("^ ", ""):gsub(" ", "/") or nil,
        outcome = "error",
        error = ("the pass was still waiting after %.3g s"):format(self.patience),
        stalled = true,
        notes = {},
      }
    elseif report.reconciler == reconciler and pending[report.key] then
      return report
    end
  end
end

---Runs each key once, until `visit` returns a value or a pass has stalled.
---@async
---@param reconciler string
---@param keys string[] from `controller:sample`
---@param visit async fun(report: host.Report): any
---@return any result of `visit`
function Stage:run(reconciler, keys, visit)
  local started, pending = 0, {}
  for finished = 0, #keys - 1 do
    -- One alone at first: a script that runs away on every object then costs a single deadline.
    while started < math.min(#keys, finished == 0 and 1 or finished + WINDOW) do
      started = started + 1
      pending[keys[started]] = true
      self.controller:enqueue(reconciler, keys[started])
    end
    local report = self:next_report(reconciler, pending)
    pending[report.key] = nil
    local result = visit(report)
    if result or report.stalled then
      return result
    end
  end
end

---@async
---@param reconciler string
---@param key string
---@return host.Report? report nil if these scripts have no such key
function Stage:run_one(reconciler, key)
  if not self.controller:pick(reconciler, key) then
    return nil
  end
  self.controller:enqueue(reconciler, key)
  return self:next_report(reconciler, { [key] = true })
end

---How many things a pass would have deleted.
---@param report host.Report
---@return integer
function M.deletions(report)
  local count = 0
  for _, note in ipairs(report.notes) do
    count = count + (note.verb == "delete" and 1 or note.deletes or 0)
  end
  return count
end

---Names the pass in a message.
---@param report host.Report
---@return string
function M.subject(report)
  return report.object and ("%s %s"):format(report.reconciler, report.object) or report.reconciler
end

return M
