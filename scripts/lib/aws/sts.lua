-- Trades an identity for a role's credentials.
local moonloop = require("moonloop")
local time = require("moonloop.time")
local xml = require("moonloop.xml")
local services = require("lib.aws.services")
local transport = require("lib.aws.transport")

local M = {}

---@async
---@param ctx ml.Context
---@param config aws.Config
---@param action string
---@param params table
---@param signer? aws.Credentials
---@return aws.Credentials?
---@return ml.Error?
local function assume(ctx, config, action, params, signer)
  -- It changes nothing, and a rehearsal needs the credentials for its reads.
  local call =
    { service = services.STS, action = action, params = params, expect = "Credentials", readonly = true }
  local result, err = transport.send(ctx, config, call, signer)
  if not result then
    return nil, err
  end
  local credentials = {
    access_key = xml.text(result, "Credentials/AccessKeyId"),
    secret_key = xml.text(result, "Credentials/SecretAccessKey"),
    session_token = xml.text(result, "Credentials/SessionToken"),
    expires = time.parse(xml.text(result, "Credentials/Expiration")),
  }
  if not (credentials.access_key and credentials.secret_key and credentials.expires) then
    return nil, moonloop.error("BadResponse", action .. ": the credentials are incomplete")
  end
  return credentials
end

---@async
---@param ctx ml.Context
---@param config aws.Config
---@param role aws.Role
---@param signer aws.Credentials
---@return aws.Credentials?
---@return ml.Error?
function M.assume_role(ctx, config, role, signer)
  local params =
    { RoleArn = role.arn, RoleSessionName = role.session_name or "moonloop", ExternalId = role.external_id }
  return assume(ctx, config, "AssumeRole", params, signer)
end

---@async
---@param ctx ml.Context
---@param config aws.Config
---@param role aws.Role
---@param token string
---@return aws.Credentials?
---@return ml.Error?
function M.assume_role_with_web_identity(ctx, config, role, token)
  local params =
    { RoleArn = role.arn, RoleSessionName = role.session_name or "moonloop", WebIdentityToken = token }
  return assume(ctx, config, "AssumeRoleWithWebIdentity", params)
end

return M
