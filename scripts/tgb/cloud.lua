-- This cluster's view of AWS: clients made from the settings, and answers worth remembering.
local moonloop = require("moonloop")
local aws = require("lib.aws")
local endpoints = require("lib.aws.endpoints")
local imds = require("lib.aws.imds")
local throttle = require("lib.aws.throttle")

local M = {}

---How long interfaces, groups and VPCs are remembered, in seconds.
M.TTL = 600

---What `fetch` returns, asked for once however many passes need it at the same time.
---@async
---@generic T
---@param ctx ml.Context
---@param key string
---@param fetch async fun(): T nil is not remembered
---@param ttl? number by default for good
---@return T
function M.remember(ctx, key, fetch, ttl)
  ---@async
  local function once()
    local value = ctx.store:get(key)
    if value == nil then
      value = fetch()
      ctx.store:set(key, value, ttl)
    end
    return value
  end
  return ctx.store:get(key) or ctx:lock(key, once)
end

---@async
---@param ctx ml.Context
---@param name string
---@param discover async fun(ctx: ml.Context): string?, ml.Error?
---@return string
local function setting_or_metadata(ctx, name, discover)
  if (ctx.settings[name] or "") ~= "" then
    return ctx.settings[name]
  end
  ---@async
  local function fetch()
    local value, err = discover(ctx)
    if err then
      error(moonloop.error(err.reason, ("tgb.%s is not set, and %s"):format(name, err.message)))
    end
    return value
  end
  return M.remember(ctx, "metadata/" .. name, fetch)
end

---@async
---@param ctx ml.Context
---@return string
function M.vpc_id(ctx)
  return setting_or_metadata(ctx, "aws-vpc-id", imds.vpc_id)
end

---The key of the tag on the cluster's security groups.
---@param ctx ml.Context
---@return string
function M.cluster_tag(ctx)
  return "kubernetes.io/cluster/" .. ctx.settings["cluster-name"]
end

---@param cluster string
---@return string
function M.session_name(cluster)
  return ("AWS-LBC-" .. cluster:gsub("[^%w=,.@_-]", "")):sub(1, 64)
end

---A client with the controller's own credentials, or with the role that `spec` names.
---@async
---@param ctx ml.Context
---@param spec? tgb.Spec
---@return aws.Client
function M.client(ctx, spec)
  local settings = ctx.settings
  return aws.client(ctx, {
    region = setting_or_metadata(ctx, "aws-region", imds.region),
    endpoints = endpoints.parse(settings["aws-api-endpoints"]),
    limits = throttle.parse(settings["aws-api-throttle"]),
    max_retries = settings["aws-max-retries"],
    role = spec and spec.iamRoleArnToAssume and {
      arn = spec.iamRoleArnToAssume,
      external_id = spec.assumeRoleExternalId,
      session_name = M.session_name(settings["cluster-name"]),
    } or nil,
  })
end

return M
