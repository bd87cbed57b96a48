-- The value of a checkpoint. It matches the AWS controller's byte for byte, so that either program
-- can take over from the other without listing every group.
local base64 = require("moonloop.base64")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local time = require("moonloop.time")
local elbv2 = require("lib.aws.elbv2")

local M = {}

-- The fields of each object in a spec, in the order of the Go types, by the field that holds it.
local FIELDS = {
  spec = {
    "targetGroupARN",
    "targetGroupName",
    "multiClusterTargetGroup",
    "targetType",
    "targetGroupProtocol",
    "serviceRef",
    "networking",
    "nodeSelector",
    "ipAddressType",
    "vpcID",
    "iamRoleArnToAssume",
    "assumeRoleExternalId",
  },
  serviceRef = { "name", "port" },
  networking = { "ingress" },
  ingress = { "from", "ports" },
  from = { "ipBlock", "securityGroup" },
  ipBlock = { "cidr" },
  securityGroup = { "groupID" },
  ports = { "protocol", "port" },
  nodeSelector = { "matchLabels", "matchExpressions" },
  matchExpressions = { "key", "operator", "values" },
}
local OMITTED_IF_EMPTY = { ingress = true, matchLabels = true, matchExpressions = true, values = true }

---@param value any
---@param field string the field that holds the value, or the list that it is in
---@return any
local function as_in_go(value, field)
  if not FIELDS[field] then
    return value
  end
  local members = {}
  if json.is_array(value) then
    for i, item in ipairs(value) do
      members[i] = as_in_go(item, field)
    end
    return json.array(members)
  end
  for _, key in ipairs(FIELDS[field]) do
    local member = value[key]
    if member and member ~= "" and not (OMITTED_IF_EMPTY[key] and next(member) == nil) then
      members[#members + 1] = { key, as_in_go(member, key) }
    end
  end
  return json.ordered(members)
end

---@param spec table as it is stored
---@return string
function M.spec_text(spec)
  return json.encode(as_in_go(spec, "spec"), { html = true })
end

---@param targets tgb.Target[]
---@return string
function M.targets_text(targets)
  local lines = {}
  for i, target in ipairs(targets) do
    local owner = target.pod or target.node
    local created = owner and time.parse(owner.metadata.creationTimestamp) or 0
    lines[i] = ("%s:%d"):format(elbv2.identity(target), created * 1000)
  end
  table.sort(lines)
  return table.concat(lines, ",")
end

---@param text string
---@return string
local function sum(text)
  return base64.encode(hash.sha256(text, { raw = true }), { url = true, padding = false })
end

---@param targets tgb.Target[]
---@param spec table as it is stored
---@return string
function M.of(targets, spec)
  return sum(M.targets_text(targets)) .. "/" .. sum(M.spec_text(spec))
end

return M
