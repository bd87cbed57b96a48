-- Keeps credentials in the controller's store, and renews them before they expire.
local moonloop = require("moonloop")
local time = require("moonloop.time")
local sources = require("lib.aws.sources")
local sts = require("lib.aws.sts")

local M = {}

---@class aws.Credentials
---@field access_key string
---@field secret_key string
---@field session_token? string
---@field expires? number Unix seconds
---@field renew_at? number

local OWN = "aws/credentials"
local OWN_MARGIN, ROLE_MARGIN = 300, 30
local REREAD_AFTER = 300 -- keys with no expiry, since a file may change
local RETRY_AFTER = 10
local MAX_AGE = 24 * 3600 -- lets go of roles that are no longer used
local REJECTED = {
  AuthFailure = true,
  ExpiredToken = true,
  ExpiredTokenException = true,
  InvalidClientTokenId = true,
  RequestExpired = true,
}

---@param role aws.Role?
---@return string
local function store_key(role)
  return role and ("%s/%s %s"):format(OWN, role.arn, role.external_id or "") or OWN
end

---@param credentials aws.Credentials
---@param margin number
---@return number
local function renewal_time(credentials, margin)
  local now = time.now()
  if not credentials.expires then
    return now + REREAD_AFTER
  end
  -- Credentials that arrive nearly spent must not be fetched again for every call.
  return credentials.expires - math.min(margin, (credentials.expires - now) / 2)
end

---@param credentials aws.Credentials?
---@return boolean
local function is_fresh(credentials)
  return credentials ~= nil and credentials.renew_at > time.now()
end

---@async
---@param ctx ml.Context
---@param key string
---@param margin number renew this long before expiry
---@param fetch async fun(): aws.Credentials?, ml.Error?
---@return aws.Credentials?
---@return ml.Error?
local function cached(ctx, key, margin, fetch)
  ---@async
  local function renew()
    local held = ctx.store:get(key)
    if is_fresh(held) then -- another pass got there first
      return held
    end
    local new, err = fetch()
    if new then
      moonloop.redact(new.secret_key)
      if new.session_token then
        moonloop.redact(new.session_token)
      end
      new.renew_at = renewal_time(new, margin)
    elseif held and (held.expires or 0) > time.now() then
      ctx.log:warn("cannot renew AWS credentials; using the old ones", { error = tostring(err) })
      held.renew_at = math.min(held.expires, time.now() + RETRY_AFTER)
    else
      return nil, err
    end
    ctx.store:set(key, new or held, MAX_AGE)
    return new or held
  end

  local held = ctx.store:get(key)
  if is_fresh(held) then
    return held
  end
  return ctx:lock(key, renew)
end

---A code from STS, such as ValidationError, must not pass for an answer to the call that needed it.
---@param err ml.Error
---@return ml.Error
local function unavailable(err)
  return err.reason == "NoCredentials" and err or moonloop.error("NoCredentials", tostring(err))
end

---Calls `fn` with credentials: those of `role`, or else the process's own. If AWS rejects them before
---their time, it gets new ones and calls `fn` once more. With none, the reason is NoCredentials.
---@async
---@generic T
---@param ctx ml.Context
---@param config aws.Config
---@param role aws.Role?
---@param fn async fun(credentials: aws.Credentials): T?, ml.Error?
---@return T?
---@return ml.Error?
function M.with(ctx, config, role, fn)
  ---@async
  local function assume(own)
    return sts.assume_role(ctx, config, assert(role), own)
  end
  ---@async
  local function fetch()
    if role then
      return M.with(ctx, config, nil, assume)
    end
    return sources.chain(ctx, config)
  end

  local result, err
  for _ = 1, 2 do
    local credentials, missing = cached(ctx, store_key(role), role and ROLE_MARGIN or OWN_MARGIN, fetch)
    if not credentials then
      return nil, unavailable(assert(missing))
    end
    result, err = fn(credentials)
    if not (err and REJECTED[err.reason]) then
      break
    end
    ctx.store:set(store_key(role), nil)
  end
  return result, err
end

return M
