-- Which security group rules a binding wants, and how those of many bindings are pooled.
local moonloop = require("moonloop")
local ip = require("lib.ip")

local M = {}

---The description of the rules that this controller may revoke.
M.MARKER = "elbv2.k8s.aws/targetGroupBinding=shared"

---@param message string
---@param ... any
---@return any never
local function invalid(message, ...)
  error(moonloop.error("InvalidNetworking", message:format(...)))
end

---@param rule aws.Rule
---@return string
function M.identity(rule)
  return ("%s %s-%s %s"):format(rule.protocol, rule.from, rule.to, rule.source)
end

---@param rule aws.Rule
---@return boolean
function M.is_marked(rule)
  for pair in (rule.description or ""):gmatch("[^,]+") do
    if pair:match("^%s*(.-)%s*$") == M.MARKER then
      return true
    end
  end
  return false
end

---@param peer table
---@return string
local function source_of(peer)
  if peer.securityGroup then
    local id = peer.securityGroup.groupID
    return id:find("^sg%-") and id or invalid("%q is not a security group's id", id)
  elseif peer.ipBlock then
    return ip.canonical_block(peer.ipBlock.cidr) or invalid("%q is not a CIDR block", peer.ipBlock.cidr)
  end
  return invalid("each peer in networking needs an ipBlock or a securityGroup")
end

---@param pod ml.Object
---@param name string
---@return integer
local function container_port(pod, name)
  local spec = pod.spec or {}
  for _, containers in ipairs({ spec.containers or {}, spec.initContainers or {} }) do
    for _, container in ipairs(containers) do
      for _, port in ipairs(container.ports or {}) do
        if port.name == name then
          return port.containerPort
        end
      end
    end
  end
  return invalid("pod %s has no port named %q", pod.metadata.name, name)
end

---@param port string|integer|nil
---@param targets tgb.Target[]
---@return table<integer, integer> ranges first port to last
local function ranges_of(port, targets)
  if port == nil then
    return { [0] = 65535 }
  elseif type(port) == "number" then
    return port >= 0 and port <= 65535 and { [port] = port } or invalid("%d is not a port", port)
  end
  local ranges = {}
  for _, target in ipairs(targets) do
    local pod = target.pod or invalid("the named port %q cannot be used with instance targets", port)
    local number = container_port(pod, tostring(port))
    ranges[number] = number
  end
  return ranges
end

---@param by_key table<string, aws.Rule>
---@return aws.Rule[]
local function sorted(by_key)
  local list = {}
  for _, rule in moonloop.sorted_pairs(by_key) do
    list[#list + 1] = rule
  end
  return list
end

---The rules that a binding wants on one group, sorted. Raises if they cannot be worked out.
---@param ingress table[] the binding's `spec.networking.ingress`
---@param targets tgb.Target[] those behind the group
---@return aws.Rule[]
function M.wanted(ingress, targets)
  local found = {}
  for _, item in ipairs(ingress) do
    for _, port in ipairs(item.ports and item.ports[1] and item.ports or { {} }) do
      local protocol = (port.protocol or "TCP"):lower()
      for from, to in pairs(ranges_of(port.port, targets)) do
        for _, peer in ipairs(item.from or {}) do
          local rule = { protocol = protocol, from = from, to = to, source = source_of(peer) }
          found[M.identity(rule)] = rule
        end
      end
    end
  end
  return sorted(found)
end

---Rules with the same key are pooled into one.
---@param rule aws.Rule
---@param merge boolean
---@return string
local function pool_key(rule, merge)
  return merge and rule.source:find("^sg%-") and rule.protocol .. " " .. rule.source or M.identity(rule)
end

---@param lists aws.Rule[][] the rules of each binding
---@param merge boolean one range for each source group and protocol
---@return aws.Rule[]
function M.pool(lists, merge)
  local pooled = {}
  for _, list in ipairs(lists) do
    for _, rule in ipairs(list) do
      local key = pool_key(rule, merge)
      local other = pooled[key] or rule
      pooled[key] = {
        protocol = rule.protocol,
        from = math.min(rule.from, other.from),
        to = math.max(rule.to, other.to),
        source = rule.source,
        description = M.MARKER,
      }
    end
  end
  return sorted(pooled)
end

---Whether each wanted rule is there, in itself or within the range that it was pooled into.
---@param wanted aws.Rule[]
---@param actual aws.Rule[]
---@param merge boolean
---@return boolean
function M.covered(wanted, actual, merge)
  local function covers(have, rule)
    if pool_key(have, merge) ~= pool_key(rule, merge) then
      return false
    end
    return have.from == rule.from and have.to == rule.to
      or M.is_marked(have) and have.from <= rule.from and have.to >= rule.to
  end
  for _, rule in ipairs(wanted) do
    local found = false
    for _, have in ipairs(actual) do
      found = found or covers(have, rule)
    end
    if not found then
      return false
    end
  end
  return true
end

---@param pooled aws.Rule[]
---@param actual aws.Rule[]
---@return aws.Rule[] missing
---@return aws.Rule[] extra only marked ones
function M.difference(pooled, actual)
  local missing, extra = {}, {}
  for _, rule in ipairs(actual) do
    extra[M.identity(rule)] = M.is_marked(rule) and rule or nil
  end
  for _, rule in ipairs(pooled) do
    missing[M.identity(rule)], extra[M.identity(rule)] = rule, nil
  end
  for _, rule in ipairs(actual) do
    missing[M.identity(rule)] = nil
  end
  return sorted(missing), sorted(extra)
end

return M
