-- The Availability Zone to register an ip target with.
local json = require("moonloop.json")
local ec2 = require("lib.aws.ec2")
local ip = require("lib.ip")
local cloud = require("tgb.cloud")
local nodes = require("tgb.nodes")
local wanted = require("tgb.wanted")

local M = {}

---@async
---@param ctx ml.Context
---@param spec tgb.Spec
---@return string[]
local function vpc_blocks(ctx, spec)
  local vpc_id, foreign = spec.vpcID or cloud.vpc_id(ctx), spec.iamRoleArnToAssume ~= nil
  ---@async
  local function fetch()
    local blocks, err = ec2.vpc_blocks(cloud.client(ctx), vpc_id)
    -- Another account's VPC cannot be read, and none of this cluster's addresses is in it.
    if err and foreign and err.reason == "InvalidVpcID.NotFound" then
      return json.array()
    end
    return assert(blocks, err)
  end
  return cloud.remember(ctx, (foreign and "foreign-vpc/" or "vpc/") .. vpc_id, fetch, cloud.TTL)
end

---Gives zone "all" to the addresses outside the group's VPC, as AWS demands.
---@async
---@param ctx ml.Context
---@param spec tgb.Spec
---@param targets tgb.Target[]
function M.assign(ctx, spec, targets)
  if spec.targetType == "ip" and #targets > 0 then
    local inside = ip.in_any(vpc_blocks(ctx, spec))
    for _, target in ipairs(targets) do
      target.zone = not inside(target.id) and "all" or nil
    end
  end
end

---The zone of the node that the target's pod is on.
---@async
---@param ctx ml.Context
---@param target tgb.Target
---@return string?
function M.of_node(ctx, target)
  local node = target.pod and wanted.node_of(ctx, target.pod)
  return node and nodes.zone(node)
end

return M
