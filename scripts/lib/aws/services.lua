-- The AWS services that come with the client. A script may describe any other Query service itself.
local M = {}

---@class aws.Service
---@field id string as the SDKs name it, in settings and in the environment
---@field name string as it is in host names and signatures
---@field version string of its API

---@type aws.Service
M.EC2 = { id = "EC2", name = "ec2", version = "2016-11-15" }
---@type aws.Service
M.ELBV2 = { id = "Elastic Load Balancing v2", name = "elasticloadbalancing", version = "2015-12-01" }
---@type aws.Service
M.STS = { id = "STS", name = "sts", version = "2011-06-15" }

local NAMES = {}
for _, service in ipairs({ M.EC2, M.ELBV2, M.STS }) do
  NAMES[service.id:lower()], NAMES[service.name] = service.name, service.name
end
-- Flags copied from the AWS Load Balancer Controller may name the other services that it calls.
local UNUSED =
  { "acm", "resource groups tagging api", "shield", "tagging", "waf regional", "waf-regional", "wafv2" }
for _, name in ipairs(UNUSED) do
  NAMES[name] = name
end

---The `name` of the service that a setting means. A misspelt one must not go unnoticed.
---@param text string its id or its name, in any case
---@return string?
---@return string? problem
function M.name_of(text)
  local name = NAMES[text:lower()]
  if not name then
    return nil, ("unknown service %q: use %s, %s or %s"):format(text, M.EC2.id, M.ELBV2.id, M.STS.id)
  end
  return name
end

return M
