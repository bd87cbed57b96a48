-- Sends one call to AWS, within the rate limits, until it succeeds or is not worth another try.
local moonloop = require("moonloop")
local xml = require("moonloop.xml")
local endpoints = require("lib.aws.endpoints")
local query = require("lib.aws.query")
local throttle = require("lib.aws.throttle")

local M = {}

local FIRST_DELAY, MAX_DELAY = 0.1, 20
local MAX_RETRIES = 10
-- A rehearsal does not sleep, so its retries would come all at once.
local MAX_REHEARSAL_RETRIES = 1

local TRANSIENT = {
  [429] = true,
  [500] = true,
  [502] = true,
  [503] = true,
  [504] = true,
  IDPCommunicationError = true,
  RequestLimitExceeded = true,
  RequestTimeout = true,
  Throttling = true,
  ThrottlingException = true,
}
local NOT_SENT = { HeldBack = true, NotLeader = true, Interrupted = true }

---@class aws.Call
---@field service aws.Service
---@field action string
---@field params? table
---@field expect? string a child that the result must have, so that half an answer is not an empty one
---@field readonly? boolean by default true of actions that start Describe, Get or List
---@field deletes? integer how many things it deletes, for rehearsals to count

---@param action string
---@return boolean
local function only_reads(action)
  local verb = action:match("^%u%l+")
  return verb == "Describe" or verb == "Get" or verb == "List"
end

---@async
---@param ctx ml.Context
---@param request ml.HttpRequest
---@param call aws.Call
---@return ml.XmlElement?
---@return ml.Error?
---@return boolean? transient
local function attempt(ctx, request, call)
  local response, err = ctx:http(request)
  if not response then
    assert(err)
    return nil, moonloop.error(err.reason, call.action .. ": " .. err.message), not NOT_SENT[err.reason]
  end
  local result, failure = query.decode(call.action, response)
  if failure then
    return nil, failure, response.status == 200 or TRANSIENT[response.status] or TRANSIENT[failure.reason]
  elseif call.expect and not xml.child(result, call.expect) then
    return nil,
      moonloop.error("BadResponse", ("%s: the answer has no %s"):format(call.action, call.expect)),
      true
  end
  return result
end

---@async
---@param ctx ml.Context
---@param config aws.Config
---@param call aws.Call
---@param credentials aws.Credentials? nil for a call that is not signed
---@return ml.XmlElement?
---@return ml.Error?
function M.send(ctx, config, call, credentials)
  ---@type ml.HttpRequest
  local request = {
    method = "POST",
    url = endpoints.url(call.service, config.region, config.endpoints),
    headers = { ["Content-Type"] = "application/x-www-form-urlencoded; charset=utf-8" },
    body = query.encode(call.service, call.action, call.params or {}),
    readonly = call.readonly or call.readonly == nil and only_reads(call.action),
    deletes = call.deletes,
    sigv4 = credentials and {
      region = config.region,
      service = call.service.name,
      access_key = credentials.access_key,
      secret_key = credentials.secret_key,
      session_token = credentials.session_token,
    },
  }
  local max_retries =
    math.min(config.max_retries or MAX_RETRIES, ctx.dry_run and MAX_REHEARSAL_RETRIES or math.huge)
  local retries = 0
  while true do
    throttle.wait(ctx, call.service, call.action, config.limits)
    local result, err, transient = attempt(ctx, request, call)
    if not transient or retries >= max_retries then
      return result, err
    end
    ctx.log:debug("retrying an AWS call", { error = tostring(err) })
    ctx:sleep(math.random() * math.min(MAX_DELAY, FIRST_DELAY * 2 ^ retries))
    retries = retries + 1
  end
end

return M
