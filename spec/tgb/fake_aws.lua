-- An AWS account in memory, to answer `ctx:http`.
local moonloop = require("moonloop")
local world = require("spec.lib.aws.world")

local MARKER = "elbv2.k8s.aws/targetGroupBinding=shared"
local REASONS = { initial = "Elb.InitialHealthChecking", unused = "Target.NotRegistered" }

local Aws = {}
Aws.__index = Aws

---Writes `{ a = { "x", "y" } }` as `<a><item>x</item><item>y</item></a>`, with `item` as given.
local function to_xml(value, item)
  if type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  for key, child in (value[1] and ipairs or pairs)(value) do
    local name = value[1] and item or key
    parts[#parts + 1] = ("<%s>%s</%s>"):format(name, to_xml(child, item), name)
  end
  return table.concat(parts)
end

local function map(list, fn)
  local mapped = {}
  for _, value in ipairs(list or {}) do
    mapped[#mapped + 1] = fn(value)
  end
  return mapped
end

local function wrapped(list, name)
  return map(list, function(value)
    return { [name] = value }
  end)
end

---Undoes the flattening of a form.
local function nested(params)
  local root = {}
  for path, value in pairs(params) do
    local parent, last = root, nil
    for part in path:gmatch("[^.]+") do
      if last then
        parent[last] = parent[last] or {}
        parent = parent[last]
      end
      last = tonumber(part) or part
    end
    parent[last] = value
  end
  return root
end

local function found(value, code)
  return value or error({ code = code })
end

local actions = {}

function actions.DescribeTargetGroups(aws, params)
  local name = params.Names and params.Names.member[1] or params.TargetGroupArns.member[1]:match("/(.*)/")
  local group = found(aws.groups[name], "TargetGroupNotFound")
  local fields = { TargetType = group.type, IpAddressType = group.family, VpcId = "vpc-1" }
  fields.TargetGroupArn, fields.Protocol = Aws.arn(name, group.id), group.protocol
  return { TargetGroups = { fields } }
end

local function targets_of(aws, params)
  local named = map(params.Targets and params.Targets.member, function(target)
    return target.Id .. ":" .. target.Port
  end)
  local name = params.TargetGroupArn:match("/(.*)/")
  local group = found(aws.groups[name], "TargetGroupNotFound")
  found(params.TargetGroupArn == Aws.arn(name, group.id), "TargetGroupNotFound")
  return group.targets, named
end

function actions.DescribeTargetHealth(aws, params)
  local states, named = targets_of(aws, params)
  for identity in moonloop.sorted_pairs(named[1] and {} or states) do
    named[#named + 1] = identity
  end
  return {
    TargetHealthDescriptions = map(named, function(identity)
      local id, port = identity:match("(.*):(%d+)")
      local state = states[identity] or "unused"
      local reason = aws.reasons[identity] or REASONS[state]
      return {
        Target = { Id = id, Port = port, AvailabilityZone = aws.zones[identity] },
        TargetHealth = { State = state, Reason = reason, Description = reason and state },
      }
    end),
  }
end

---One bad target fails the whole call.
local function accepted_targets(aws, params)
  local states, named = targets_of(aws, params)
  for _, identity in ipairs(named) do
    found(not aws.bad_targets[identity], aws.bad_targets[identity])
  end
  return states, named
end

function actions.RegisterTargets(aws, params)
  local states, named = accepted_targets(aws, params)
  for i, identity in ipairs(named) do
    states[identity], aws.zones[identity] = aws.first_state, params.Targets.member[i].AvailabilityZone
  end
end

function actions.DeregisterTargets(aws, params)
  local states, named = accepted_targets(aws, params)
  for _, identity in ipairs(named) do
    states[identity] = states[identity] and "draining"
  end
end

function actions.DescribeVpcs()
  local function block(cidr, state)
    return { cidrBlock = cidr, cidrBlockState = { state = state } }
  end
  local blocks = { block("10.0.0.0/16", "associated"), block("10.1.0.0/16", "disassociated") }
  return { vpcSet = { { cidrBlockAssociationSet = blocks } } }
end

function actions.DescribeInstances(aws, params)
  local function describe_interface(interface)
    return {
      networkInterfaceId = "eni-1",
      attachment = { deviceIndex = interface.device or 0 },
      groupSet = wrapped(interface.groups, "groupId"),
      privateIpAddressesSet = wrapped(interface.addresses, "privateIpAddress"),
      ipv4PrefixSet = wrapped(interface.prefixes, "ipv4Prefix"),
    }
  end
  local instances = map(params.InstanceId, function(id)
    local interfaces = found(aws.instances[id], "InvalidInstanceID.NotFound")
    return { instanceId = id, networkInterfaceSet = map(interfaces, describe_interface) }
  end)
  return { reservationSet = { { instancesSet = instances } } }
end

function actions.DescribeSecurityGroups(aws, params)
  local ids = params.GroupId or {}
  for id, group in moonloop.sorted_pairs(params.GroupId and {} or aws.security_groups) do
    ids[#ids + 1] = (group.tags or {})[params.Filter[1].Name:match("^tag:(.*)")] and id or nil
  end
  return {
    securityGroupInfo = map(ids, function(id)
      local group, tags, permissions = found(aws.security_groups[id], "InvalidGroup.NotFound"), {}, {}
      for key, value in pairs(group.tags or {}) do
        tags[#tags + 1] = { key = key, value = value }
      end
      for rule, description in pairs(group.rules) do
        local protocol, from, to, source = rule:match("(%S+) (%d+)-(%d+) (%S+)")
        local list, field = unpack(source:find("^sg") and { "groups", "groupId" } or { "ipRanges", "cidrIp" })
        local sources = { { [field] = source, description = description } }
        table.insert(permissions, { ipProtocol = protocol, fromPort = from, toPort = to, [list] = sources })
      end
      return { groupId = id, tagSet = tags, ipPermissions = permissions }
    end),
  }
end

---Changes a copy, so that a call takes effect wholly or not at all.
local function change_rules(aws, params, change)
  local group = found(aws.security_groups[params.GroupId], "InvalidGroup.NotFound")
  local rules = moonloop.copy(group.rules)
  for _, permission in ipairs(params.IpPermissions) do
    local source = (permission.Groups or permission.IpRanges)[1]
    found(not source.GroupId or aws.security_groups[source.GroupId], "InvalidGroup.NotFound")
    local range = ("%s %s-%s "):format(permission.IpProtocol, permission.FromPort, permission.ToPort)
    change(rules, range .. (source.GroupId or source.CidrIp), source.Description)
  end
  group.rules = rules
end

function actions.AuthorizeSecurityGroupIngress(aws, params)
  change_rules(aws, params, function(rules, rule, description)
    rules[rule] = found(not rules[rule], "InvalidPermission.Duplicate") and description
  end)
end

function actions.RevokeSecurityGroupIngress(aws, params)
  change_rules(aws, params, function(rules, rule)
    found(rules[rule], "InvalidPermission.NotFound")
    rules[rule] = nil
  end)
end

Aws.MARKER = MARKER

function Aws.arn(name, id)
  return ("arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/%s/%d"):format(name, id or 1)
end

function Aws.new()
  return setmetatable({
    groups = {}, -- by name: { type, family, targets = { ["ID:PORT"] = state } }
    security_groups = {}, -- by id: { tags, rules = { ["tcp 80-80 SOURCE"] = description } }
    instances = {}, -- by id: a list of { device, groups, addresses, prefixes }
    zones = {},
    reasons = {}, -- by target: the reason for its state, if not the usual one
    bad_targets = {}, -- by target: the code that a write with it gets
    first_state = "healthy",
    calls = {},
    faults = {}, -- by action: { code, message, times, applied }
  }, Aws)
end

function Aws:add_group(name, type, family)
  self.groups[name] = { type = type or "ip", family = family, targets = {} }
end

---Deletes the group and makes an empty one of the same name.
function Aws:replace_group(name)
  self.groups[name].id, self.groups[name].targets = (self.groups[name].id or 1) + 1, {}
end

---The targets that are not draining, sorted, with "@ZONE" where one was given.
function Aws:targets(name)
  local list = {}
  for identity, state in moonloop.sorted_pairs(self.groups[name or "web"].targets) do
    list[#list + 1] = self:member(identity, state)
  end
  return list
end

---A target as specs name it, unless it is leaving.
function Aws:member(identity, state)
  local zone = self.zones[identity] and "@" .. self.zones[identity] or ""
  return not state:find("draining") and identity .. zone or nil
end

function Aws:rules(id)
  local list = {}
  for rule in moonloop.sorted_pairs(self.security_groups[id or "sg-nodes"].rules) do
    list[#list + 1] = rule
  end
  return list
end

---The calls since this was last asked, whose action matches a pattern.
function Aws:take(pattern)
  local calls = self.calls
  self.calls = {}
  return map(calls, function(call)
    return call.Action:find(pattern) and call or nil
  end)
end

---The actions since calls were last taken, other than reads.
function Aws:take_writes()
  return map(self:take(""), function(call)
    return not call.Action:find("^Describe") and call.Action:gsub("SecurityGroupIngress", "") or nil
  end)
end

---The set of targets in each group, and of rules in each security group.
function Aws:state()
  local state = {}
  for name, group in pairs(self.groups) do
    for identity, health in pairs(group.targets) do
      local member = self:member(identity, health)
      if member then
        state[name .. " " .. member] = true
      end
    end
  end
  for id, group in pairs(self.security_groups) do
    for rule in pairs(group.rules) do
      state[id .. " " .. rule] = true
    end
  end
  return state
end

function Aws:answer(request)
  local params = nested(world.params(request.body))
  local action = params.Action
  table.insert(self.calls, moonloop.copy(params))
  local fault = self.faults[action]
  if fault and fault.times then
    fault.times = fault.times - 1
    self.faults[action] = fault.times > 0 and fault or nil
  end
  if fault and not fault.applied then
    return world.refusal(fault.code, 400, fault.message)
  end
  local ok, result = pcall(actions[action], self, params)
  if fault or not ok then
    return world.refusal((fault or result).code or error(result))
  end
  return world.ok(action, to_xml(result or {}, action:find("Target") and "member" or "item"))
end

return Aws
