-- Where each service answers.
local env = require("lib.aws.env")
local services = require("lib.aws.services")

local M = {}

---Reads `SERVICE=URL,...`.
---@param text string?
---@return table<string, string>? urls by the service's name
---@return string? problem
function M.parse(text)
  local urls = {}
  for item in (text or ""):gmatch("[^,]+") do
    local service, url = item:match("^%s*([^=]-)%s*=%s*(https?://%S+)%s*$")
    if not service then
      return nil, ("%q is not SERVICE=URL, with http or https"):format(item)
    end
    local name, problem = services.name_of(service)
    if not name then
      return nil, problem
    end
    urls[name] = url
  end
  return urls
end

---@param service aws.Service
---@param region string
---@param overrides? table<string, string> by the service's name
---@return string
function M.url(service, region, overrides)
  local url = overrides and overrides[service.name]
    or env("AWS_ENDPOINT_URL_" .. service.id:upper():gsub(" ", "_"))
    or env("AWS_ENDPOINT_URL")
    or ("https://%s.%s.amazonaws.com%s"):format(service.name, region, region:find("^cn%-") and ".cn" or "")
  return url:find("://[^/]*$") and url .. "/" or url
end

return M
