-- Host names, and the short forms by which they are called inside the cluster.
local lists = require("moonloop.lists")

local M = {}

---@param text string
---@param suffix string
---@return string? rest nil if it does not end so
local function without(text, suffix)
  if text:sub(-#suffix) == suffix then
    return text:sub(1, -#suffix - 1)
  end
end

---Istio refuses a host whose last label is empty, too long or a number.
---@param host string
---@return boolean
local function is_routable(host)
  local last = host:match("^.*%.(.*)$") or host
  return #last <= 63 and last:find("%D") ~= nil
end

---The hosts with their short forms, sorted.
---@param hosts string[]
---@param domain string
---@return string[]
function M.expand(hosts, domain)
  local expanded = {}
  local function add(host)
    if host and is_routable(host) then
      expanded[#expanded + 1] = host
    end
  end
  for _, host in ipairs(hosts) do
    add(host)
    add(without(host, "." .. domain))
    add(without(host, ".svc." .. domain))
  end
  return lists.union(expanded)
end

---Those that are full names of Services.
---@param hosts string[]
---@param domain string
---@return string[]
function M.in_cluster(hosts, domain)
  return lists.filter(hosts, function(host)
    return without(host, ".svc." .. domain)
  end)
end

---@param host string
---@param prefixes string[]
---@return boolean
local function is_covered(host, prefixes)
  for _, prefix in ipairs(prefixes) do
    if host:sub(1, #prefix) == prefix then
      return true
    end
  end
  return false
end

---Authority prefixes that cover the hosts in all their forms and on any port, sorted.
---@param hosts string[]
---@param domain string
---@return string[]
function M.prefixes(hosts, domain)
  local prefixes = {}
  for _, host in ipairs(lists.union(hosts)) do
    local short = without(host, ".svc." .. domain) or host
    if not is_covered(short, prefixes) then
      prefixes[#prefixes + 1] = short
    end
  end
  table.sort(prefixes)
  return prefixes
end

return M
