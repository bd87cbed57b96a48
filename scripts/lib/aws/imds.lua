-- The EC2 instance metadata service, version 2.
local moonloop = require("moonloop")
local env = require("lib.aws.env")

local M = {}

local DEFAULT_ENDPOINT = "http://169.254.169.254"
local TOKEN_SECONDS = 300
local TIMEOUT = 5

---@return boolean
function M.enabled()
  return (env("AWS_EC2_METADATA_DISABLED") or ""):lower() ~= "true"
end

---@async
---@param ctx ml.Context
---@param method string
---@param path string
---@param headers table<string, string>
---@return string?
---@return ml.Error?
local function request(ctx, method, path, headers)
  local endpoint = (env("AWS_EC2_METADATA_SERVICE_ENDPOINT") or DEFAULT_ENDPOINT):gsub("/$", "")
  local response, err = ctx:http({
    method = method,
    url = endpoint .. path,
    headers = headers,
    timeout = TIMEOUT,
    proxy = false,
    readonly = true,
  })
  if response and response.status == 200 and response.body:find("%S") then
    return response.body:match("^%s*(.-)%s*$")
  end
  local cause = response and "HTTP " .. response.status or tostring(err)
  return nil, moonloop.error("MetadataUnavailable", ("instance metadata has no %s: %s"):format(path, cause))
end

---Reads one path under /latest/meta-data/.
---@async
---@param ctx ml.Context
---@param path string
---@return string?
---@return ml.Error?
function M.get(ctx, path)
  if not M.enabled() then
    return nil, moonloop.error("MetadataUnavailable", "AWS_EC2_METADATA_DISABLED turns instance metadata off")
  end
  local lifetime = { ["X-aws-ec2-metadata-token-ttl-seconds"] = tostring(TOKEN_SECONDS) }
  local token, err = request(ctx, "PUT", "/latest/api/token", lifetime)
  if not token then
    return nil, err
  end
  return request(ctx, "GET", "/latest/meta-data/" .. path, { ["X-aws-ec2-metadata-token"] = token })
end

---@async
---@param ctx ml.Context
---@return string?
---@return ml.Error?
function M.region(ctx)
  return M.get(ctx, "placement/region")
end

---@async
---@param ctx ml.Context
---@return string?
---@return ml.Error?
function M.vpc_id(ctx)
  local mac, err = M.get(ctx, "mac")
  if not mac then
    return nil, err
  end
  return M.get(ctx, ("network/interfaces/macs/%s/vpc-id"):format(mac))
end

return M
