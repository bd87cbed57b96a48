-- Finds the network interface behind each target, and the security group on it to change.
local moonloop = require("moonloop")
local json = require("moonloop.json")
local ec2 = require("lib.aws.ec2")
local ip = require("lib.ip")
local cloud = require("tgb.cloud")
local firewall = require("tgb.firewall")
local nodes = require("tgb.nodes")
local settings = require("tgb.settings")
local wanted = require("tgb.wanted")

local M = {}

---How to find one interface: by its id, on an instance, or else by address anywhere in the VPC.
---@class tgb.Search
---@field owner string for messages
---@field id? string
---@field instance? string
---@field address? string without one, the instance's first interface

---@param message string
---@param ... any
---@return any never
local function fail(message, ...)
  error(moonloop.error("InterfaceNotResolved", message:format(...)))
end

---The interface that the VPC CNI has given to this pod alone, if any.
---@param pod ml.Object
---@param address string
---@return string?
local function own_interface(pod, address)
  local text = pod.metadata.annotations and pod.metadata.annotations["vpc.amazonaws.com/pod-eni"]
  local list = text and json.decode(text)
  for _, item in ipairs(type(list) == "table" and list or {}) do
    if type(item) == "table" and (item.privateIp == address or item.ipv6Addr == address) then
      return type(item.eniId) == "string" and item.eniId or nil
    end
  end
end

---@async
---@param ctx ml.Context
---@param target tgb.Target
---@return tgb.Search? search nil if the target needs no rules
local function search_for(ctx, target)
  local pod, node = target.pod, target.node
  if not pod then
    return node and { owner = "node " .. node.metadata.name, instance = nodes.instance_id(node) }
  end
  node = wanted.node_of(ctx, pod)
  if node and nodes.is_hybrid(node) then
    return nil
  end
  local owner = "pod " .. pod.metadata.name
  local address = pod.status and pod.status.podIP or fail("%s has no IP address", owner)
  if node and nodes.is_managed(node) then
    return { owner = owner, address = address }
  end
  local id = own_interface(pod, address)
  if id then
    return { owner = owner, id = id }
  end
  return {
    owner = owner,
    address = address,
    instance = nodes.instance_id(node or fail("%s has no node", owner)),
  }
end

---@param interface aws.Interface
---@param search tgb.Search
---@return boolean
local function matches(interface, search)
  if search.id then
    return interface.id == search.id
  elseif not search.address then
    return interface.primary
  end
  return interface.addresses[search.address] or ip.in_any(interface.prefixes)(search.address)
end

---Asks EC2, in as few calls as it can, for the interfaces that each search may mean.
---@async
---@param ctx ml.Context
---@param searches table<string, tgb.Search>
---@return table<string, aws.Interface[]> candidates by interface id, instance id or address
local function describe(ctx, searches)
  local asked, seen = { id = {}, instance = {}, address = {} }, {}
  for _, search in moonloop.sorted_pairs(searches) do
    local way = search.id and "id" or search.instance and "instance" or "address"
    if not seen[search[way]] then
      seen[search[way]] = true
      table.insert(asked[way], search[way])
    end
  end
  local client = cloud.client(ctx)
  local candidates = assert(ec2.instance_interfaces(client, asked.instance))
  for _, interface in ipairs(assert(ec2.interfaces(client, asked.id))) do
    candidates[interface.id] = { interface }
  end
  if #asked.address > 0 then
    for _, interface in ipairs(assert(ec2.interfaces_with(client, cloud.vpc_id(ctx), asked.address))) do
      for address in pairs(interface.addresses) do
        candidates[address] = { interface }
      end
    end
  end
  return candidates
end

---@param target tgb.Target
---@return string
local function store_key(target)
  local owner = target.pod or target.node
  -- A pod keeps its uid when its sandbox is made again with another address.
  return ("interface/%s/%s"):format(owner and owner.metadata.uid, target.id)
end

---@async
---@param ctx ml.Context
---@param targets tgb.Target[]
---@return table<string, { id: string, groups: string[] }> by store key
local function resolve(ctx, targets)
  local found, searches = {}, {}
  for _, target in ipairs(targets) do
    local key = store_key(target)
    found[key] = ctx.store:get(key)
    if not found[key] then
      searches[key] = search_for(ctx, target)
    end
  end
  local candidates = next(searches) and describe(ctx, searches) or {}
  local lost
  for key, search in moonloop.sorted_pairs(searches) do
    for _, interface in ipairs(candidates[search.id or search.instance or search.address] or {}) do
      if matches(interface, search) then
        found[key] = { id = interface.id, groups = interface.groups }
        ctx.store:set(key, found[key], cloud.TTL)
      end
    end
    lost = lost or not found[key] and search.owner
  end
  return lost and fail("cannot find the network interface of %s", lost) or found
end

---@param tags table<string, string>
---@param required table<string, string>
---@return boolean
local function has_tags(tags, required)
  for key, value in pairs(required) do
    if tags[key] ~= value then
      return false
    end
  end
  return true
end

---@async
---@param ctx ml.Context
---@param interface { id: string, groups: string[] }
---@return string
local function choose_group(ctx, interface)
  if #interface.groups == 1 then
    return interface.groups[1]
  end
  local cluster_tag, extra = cloud.cluster_tag(ctx), ctx.settings["service-target-eni-security-group-tags"]
  local required, chosen = assert(settings.pairs(extra)), {}
  for _, id in ipairs(interface.groups) do
    local tags = firewall.group(ctx, id).tags
    chosen[#chosen + 1] = tags[cluster_tag] and has_tags(tags, required) and id or nil
  end
  if #chosen ~= 1 then
    local tags = cluster_tag .. (next(required) and " and " .. extra or "")
    fail("exactly one security group of %s must be tagged %s, but %d are", interface.id, tags, #chosen)
  end
  return chosen[1]
end

---The targets that need rules, by the security group to put them on. Raises if any is in doubt.
---@async
---@param ctx ml.Context
---@param targets tgb.Target[]
---@return table<string, tgb.Target[]>
function M.by_group(ctx, targets)
  local found, chosen, members = resolve(ctx, targets), {}, {}
  for _, target in ipairs(targets) do
    local interface = found[store_key(target)]
    if interface then
      local groups = table.concat(interface.groups, " ")
      local id = chosen[groups] or choose_group(ctx, interface)
      chosen[groups], members[id] = id, members[id] or {}
      table.insert(members[id], target)
    end
  end
  return members
end

return M
