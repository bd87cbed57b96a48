-- Sleeps 5 ms at a time. It wakes late by as long as something else holds the loop.
local metrics = require("moonloop.metrics")
local moonloop = require("moonloop")
local time = require("moonloop.time")

local STEP = 0.005

local lateness = metrics.gauge("bench_worst_lateness_seconds", "The latest that a sleep has ended.")

---@async
---@param ctx ml.Context
local function keep_time(ctx)
  local worst, last = 0, time.now()
  while true do
    ctx:sleep(STEP)
    local now = time.now()
    worst, last = math.max(worst, now - last - STEP), now
    lateness:set(worst)
  end
end

return moonloop.controller({ reconcilers = { { reconcile = keep_time, timeout = 3600 } } })
