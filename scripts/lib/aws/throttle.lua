-- Limits on the client's own rate of calls, shared by all passes of a controller.
local time = require("moonloop.time")
local regex = require("lib.aws.regex")
local services = require("lib.aws.services")

local M = {}

---@class aws.Limit
---@field key string names its bucket
---@field actions string[] patterns
---@field rate number calls a second
---@field burst number

---Reads `SERVICE:ACTION_REGEX=RATE:BURST,...`.
---@param text string?
---@return table<string, aws.Limit[]>? limits by the service's name
---@return string? problem
function M.parse(text)
  local limits = {}
  for item in (text or ""):gmatch("[^,]+") do
    local service, actions, rate, burst = item:match("^%s*([^:]+):(.*)=([%d.]+):(%d+)%s*$")
    rate, burst = tonumber(rate) or 0, tonumber(burst) or 0
    if rate <= 0 or burst <= 0 then
      return nil, ("%q is not SERVICE:ACTION_REGEX=RATE:BURST, with numbers above 0"):format(item)
    end
    local name, problem = services.name_of(service)
    local patterns = regex.compile(actions)
    if not name or not patterns then
      return nil, problem or ("cannot use the expression %q: keep to | ( ) ^ $ [ ] . * + ?"):format(actions)
    end
    limits[name] = limits[name] or {}
    table.insert(limits[name], { key = "aws/limit/" .. item, actions = patterns, rate = rate, burst = burst })
  end
  return limits
end

local DEFAULTS = assert(
  M.parse("elasticloadbalancing:.*=10:40,elasticloadbalancing:^(RegisterTargets|DeregisterTargets)=4:20")
)

---Waits until every limit that matches allows one more call.
---@async
---@param ctx ml.Context
---@param service aws.Service
---@param action string
---@param overrides? table<string, aws.Limit[]> each replaces all of a service's default limits
function M.wait(ctx, service, action, overrides)
  local now, delay = time.now(), 0
  for _, limit in ipairs(overrides and overrides[service.name] or DEFAULTS[service.name] or {}) do
    if regex.matches(limit.actions, action) then
      -- Tokens are taken on credit, so that callers go in the order in which they came.
      local bucket = ctx.store:get(limit.key) or { tokens = limit.burst, at = now }
      local tokens = math.min(limit.burst, bucket.tokens + math.max(0, now - bucket.at) * limit.rate) - 1
      ctx.store:set(limit.key, { tokens = tokens, at = now })
      delay = math.max(delay, -tokens / limit.rate)
    end
  end
  if delay > 0 then
    ctx:sleep(delay)
  end
end

return M
