-- The places where the AWS SDKs look for credentials. Each source returns credentials, or nil and an
-- error, or nothing at all if it is not set up.
local moonloop = require("moonloop")
local json = require("moonloop.json")
local time = require("moonloop.time")
local env = require("lib.aws.env")
local imds = require("lib.aws.imds")
local sts = require("lib.aws.sts")

local M = {}

---@alias aws.Source async fun(ctx: ml.Context, config: aws.Config): aws.Credentials?, ml.Error?

local LOCAL_HOSTS = {
  ["localhost"] = true,
  ["[::1]"] = true,
  ["169.254.170.2"] = true, -- ECS
  ["169.254.170.23"] = true, -- EKS
  ["[fd00:ec2::23]"] = true,
}

---@param message string
---@param ... any
---@return nil
---@return ml.Error
local function failure(message, ...)
  return nil, moonloop.error("NoCredentials", message:format(...))
end

---@param variable string names the file
---@return string?
---@return ml.Error?
local function read_token(variable)
  local text, err = moonloop.read_file(assert(env(variable)))
  local token = text and text:match("^%s*(.*%S)")
  if not token then
    return failure("cannot read a token from %s: %s", variable, err and err.message or "the file is empty")
  end
  moonloop.redact(token)
  return token
end

---The JSON that the container agent and instance metadata both answer with.
---@param text string
---@param origin string
---@return aws.Credentials?
---@return ml.Error?
local function from_json(text, origin)
  local document = json.decode(text)
  local function field(name)
    return type(document) == "table" and type(document[name]) == "string" and document[name] or nil
  end
  if not field("AccessKeyId") or not field("SecretAccessKey") then
    return failure("%s did not answer with credentials", origin)
  end
  return {
    access_key = field("AccessKeyId"),
    secret_key = field("SecretAccessKey"),
    session_token = field("Token"),
    expires = time.parse(field("Expiration")),
  }
end

---@type aws.Source
local function environment()
  local access_key, secret_key = env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY")
  if access_key and secret_key then
    return { access_key = access_key, secret_key = secret_key, session_token = env("AWS_SESSION_TOKEN") }
  end
end

---@async
---@type aws.Source
local function web_identity(ctx, config)
  if not env("AWS_WEB_IDENTITY_TOKEN_FILE") then
    return nil
  end
  local arn = env("AWS_ROLE_ARN")
  if not arn then
    return failure("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not")
  end
  local token, err = read_token("AWS_WEB_IDENTITY_TOKEN_FILE")
  if not token then
    return nil, err
  end
  local role = { arn = arn, session_name = env("AWS_ROLE_SESSION_NAME") }
  return sts.assume_role_with_web_identity(ctx, config, role, token)
end

---@param text string an INI file
---@param wanted string
---@return table<string, string>
local function section_of(text, wanted)
  local values, current = {}, nil
  for line in text:gmatch("[^\r\n]+") do
    current = line:match("^%s*%[%s*(.-)%s*%]") or current
    local key, value = line:match("^%s*([%w_]+)%s*=%s*(%S+)")
    if key and current == wanted then
      values[key:lower()] = value
    end
  end
  return values
end

---@type aws.Source
local function profile()
  local name, home = env("AWS_PROFILE"), env("HOME")
  local path = env("AWS_SHARED_CREDENTIALS_FILE") or home and home .. "/.aws/credentials"
  local values = section_of(path and moonloop.read_file(path) or "", name or "default")
  if values.aws_access_key_id and values.aws_secret_access_key then
    return {
      access_key = values.aws_access_key_id,
      secret_key = values.aws_secret_access_key,
      session_token = values.aws_session_token,
    }
  elseif name then
    return failure("AWS_PROFILE is %s, but %s has no keys for it", name, path or "~/.aws/credentials")
  end
end

---Whether a token may be sent there: over TLS, or else without leaving the machine.
---@param url string
---@return boolean
function M.may_receive_token(url)
  local host = (url:match("^http://([^/?#]*)") or ""):gsub(":%d+$", ""):lower()
  return url:find("^https://") ~= nil or LOCAL_HOSTS[host] or host:find("^127%.%d+%.%d+%.%d+$") ~= nil
end

---@async
---@type aws.Source
local function container(ctx)
  local url = env("AWS_CONTAINER_CREDENTIALS_FULL_URI")
  if not url then
    return nil
  elseif not M.may_receive_token(url) then
    return failure("AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, loopback, or the ECS or EKS agent")
  end
  local token, unreadable = env("AWS_CONTAINER_AUTHORIZATION_TOKEN"), nil
  if env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") then
    token, unreadable = read_token("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
  end
  if unreadable then
    return nil, unreadable
  end
  local response, err =
    ctx:http({ url = url, headers = token and { Authorization = token }, timeout = 10, proxy = false })
  if not response or response.status ~= 200 then
    return failure("the container agent failed: %s", response and "HTTP " .. response.status or tostring(err))
  end
  return from_json(response.body, "the container agent")
end

---@async
---@type aws.Source
local function instance(ctx)
  if not imds.enabled() then
    return nil
  end
  local text, err = imds.get(ctx, "iam/security-credentials/")
  if text then
    text, err = imds.get(ctx, "iam/security-credentials/" .. text:match("%S+"))
  end
  if not text then
    return failure("no other source of AWS credentials is set up, and %s", assert(err).message)
  end
  return from_json(text, "instance metadata")
end

---Asks the first source that is set up. If that one fails, so does this: the next would be another
---identity, with other rights.
---@async
---@type aws.Source
function M.chain(ctx, config)
  for _, source in ipairs({ environment, web_identity, profile, container, instance }) do
    local credentials, err = source(ctx, config)
    if credentials or err then
      return credentials, err
    end
  end
  return failure(
    "no AWS credentials in the environment, a web identity, a profile, or from a container agent"
  )
end

return M
