-- The calls that steer a pass: try, requeue, enqueue, sleep, parallel and lock.
local blame = require("moonloop.internal.blame")
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local schema = require("moonloop.internal.schema")
local suggest = require("moonloop.internal.suggest")

local M = {}

local FUNCTIONS = schema.each(schema.fn, "a list of functions", true)
---A rehearsed pass that sleeps this often is waiting for a write that was held back.
local REHEARSED_SLEEPS = 100

---@param ok boolean
---@param ... any
---@return any ...
local function nil_on_error(ok, ...)
  if ok then
    return ...
  end
  return nil, ...
end

---@async
---@param fn function
---@param ... any
---@return any ...
function M.try(_, fn, ...)
  schema.value("the first argument of ctx:try", fn, schema.fn)
  return nil_on_error(xpcall(fn, blame.handler, ...))
end

---@param seconds any
---@return number
local function delay(seconds)
  schema.value("the delay", seconds, schema.number)
  return seconds > 0 and seconds or 0
end

---@param ctx ml.internal.Context
---@param seconds? number
function M.requeue(ctx, seconds)
  core.requeue(delay(seconds or 0))
  ctx._requeued = true
end

---@param reconciler string
---@param namespace? string
---@param name? string
function M.enqueue(_, reconciler, namespace, name)
  local target = controller.reconcilers[reconciler]
  if not target then
    local hint = suggest.hint(tostring(reconciler), controller.declared)
    error(("there is no reconciler %q%s"):format(tostring(reconciler), hint), 0)
  elseif target.kind then
    schema.value("the name of the object to wake", name, schema.string)
  end
  core.enqueue(reconciler, namespace, target.kind and name)
end

---@async
---@param ctx ml.internal.Context
---@param seconds number
function M.sleep(ctx, seconds)
  seconds = delay(seconds)
  if controller.input.rehearsal then
    seconds, ctx._sleeps = 0, (ctx._sleeps or 0) + 1
    if ctx._sleeps > REHEARSED_SLEEPS then
      core.halt()
    end
  end
  core.sleep(seconds)
end

---@async
---@param fns function[]
---@return any[]
function M.parallel(_, fns)
  schema.value("the argument of ctx:parallel", fns, FUNCTIONS)
  local results, failures, branches = {}, {}, {}
  for i, fn in ipairs(fns) do
    branches[i] = function()
      local ok, result = xpcall(fn, blame.handler)
      if ok then
        results[i] = result
      else
        failures[i] = { result }
      end
    end
  end
  local overrun = core.parallel(branches)
  if overrun then
    error(overrun, 0)
  end
  for i = 1, #fns do
    if failures[i] then
      error(failures[i][1], 0)
    end
  end
  return results
end

---@param locks table<string, thread>
---@param name string
---@param ok boolean
---@param ... any
---@return any ...
local function unlock(locks, name, ok, ...)
  locks[name] = nil
  core.unlock(name)
  if not ok then
    error(..., 0)
  end
  return ...
end

---@async
---@param ctx ml.internal.Context
---@param name string
---@param fn function
---@return any ...
function M.lock(ctx, name, fn)
  schema.value("a lock's name", name, schema.string)
  schema.value("the second argument of ctx:lock", fn, schema.fn)
  local locks = ctx._locks or {}
  ctx._locks = locks
  if locks[name] == coroutine.running() then
    error(("the lock %q is already held here, so waiting for it would never end"):format(name), 0)
  end
  core.lock(name)
  locks[name] = coroutine.running()
  return unlock(locks, name, xpcall(fn, blame.handler))
end

return M
