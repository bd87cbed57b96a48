-- Lists and changes a group's targets, through a cache that spares AWS the healthy ones.
local moonloop = require("moonloop")
local time = require("moonloop.time")
local aws = require("lib.aws")
local elbv2 = require("lib.aws.elbv2")
local cloud = require("tgb.cloud")

local CACHE_TTL = 300
local BATCH = 200

---@class tgb.Targets
---@field private ctx ml.Context
---@field private client aws.Client
---@field private arn string
---@field private expires number when the next full listing is due
---@field listed table<string, aws.TargetHealth> by identity
local Targets = {}
Targets.__index = Targets

local M = {}

---@param arn string
---@return string
local function store_key(arn)
  return "targets/" .. arn
end

---Makes the next listing a full one.
---@param ctx ml.Context
---@param arn string
function M.forget(ctx, arn)
  ctx.store:set(store_key(arn), nil)
end

---@private
function Targets:save()
  local ttl = self.expires - time.now()
  local cached = { expires = self.expires, listed = self.listed }
  self.ctx.store:set(store_key(self.arn), ttl > 0 and cached or nil, ttl > 0 and ttl or nil)
end

---@private
---@async
---@param only? aws.Target[]
---@return ml.Error?
function Targets:describe(only)
  local answers, err = elbv2.target_health(self.client, self.arn, only)
  for _, target in ipairs(answers or {}) do
    if target.state ~= "unused" or target.reason ~= "Target.NotRegistered" then
      self.listed[elbv2.identity(target)] = target
    end
  end
  return err
end

---@async
function Targets:list()
  local cached = self.ctx.store:get(store_key(self.arn))
  if cached then
    self.expires, self.listed = cached.expires, cached.listed
    local unsettled = {}
    for identity, target in moonloop.sorted_pairs(cached.listed) do
      if target.state ~= "healthy" then
        unsettled[#unsettled + 1] = { id = target.id, port = target.port }
        self.listed[identity] = nil
      end
    end
    if #unsettled == 0 then
      return
    end
    local err = self:describe(unsettled)
    if not err then
      return self:save()
    elseif err.reason ~= "InvalidTarget" then -- which only says that an instance no longer exists
      error(err)
    end
  end
  self.expires, self.listed = time.now() + CACHE_TTL, {}
  local err = self:describe()
  if err then
    error(err)
  end
  self:save()
end

---@private
---@async
---@param call async fun(client: aws.Client, arn: string, targets: aws.Target[]): any, ml.Error?
---@param targets aws.Target[]
---@param recover? async fun(err: ml.Error, batch: aws.Target[]): ml.Error? returns nil to carry on
function Targets:change(call, targets, recover)
  for _, batch in ipairs(aws.batches(targets, BATCH)) do
    -- A call that fails, or is cut short, may still take effect.
    M.forget(self.ctx, self.arn)
    local _, err = call(self.client, self.arn, batch)
    -- A rehearsal carries on, so that it counts every batch.
    if err and err.reason ~= "HeldBack" then
      self.expires = 0
      if recover then
        err = recover(err, batch)
      end
      if err then
        error(err)
      end
    end
    for _, target in ipairs(batch) do
      self.listed[elbv2.identity(target)] = { id = target.id, port = target.port }
    end
    self:save()
  end
end

---@async
---@param targets aws.Target[]
---@param harmless? fun(err: ml.Error): boolean
function Targets:deregister(targets, harmless)
  self:change(elbv2.deregister, targets, function(err)
    return not (harmless and harmless(err)) and err or nil
  end)
end

---@async
---@param targets aws.Target[]
---@param zone_of async fun(target: aws.Target): string? asked if AWS insists on a target's own zone
function Targets:register(targets, zone_of)
  ---@async
  local function with_zones(err, batch)
    local needs_zone = err.message:find("you must specify an Availability Zone", 1, true)
    if err.reason ~= "ValidationError" or not needs_zone then
      return err
    end
    for _, target in ipairs(batch) do
      target.zone = zone_of(target) or target.zone
    end
    return (select(2, elbv2.register(self.client, self.arn, batch)))
  end
  self:change(elbv2.register, targets, with_zones)
end

---Runs `fn` while no other binding works on the group, and returns what it returns.
---@async
---@param ctx ml.Context
---@param spec tgb.Spec
---@param fn async fun(targets: tgb.Targets): any
---@return any
function M.with(ctx, spec, fn)
  local arn = assert(spec.targetGroupARN)
  local targets = setmetatable({ ctx = ctx, client = cloud.client(ctx, spec), arn = arn }, Targets)
  ---@async
  local function locked()
    return fn(targets)
  end
  return ctx:lock(store_key(arn), locked)
end

return M
