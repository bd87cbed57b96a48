-- Reads the spec of an Ingress.
local api = require("ingress.api")
local lists = require("moonloop.lists")

local M = {}

---Fills in Knative's defaults, in place.
---@param spec table
---@return table spec
function M.default(spec)
  for _, rule in ipairs(spec.rules or {}) do
    rule.visibility = api.omit_empty(rule.visibility) or api.PUBLIC
    for _, path in ipairs(rule.http and rule.http.paths or {}) do
      local splits = path.splits or {}
      if #splits == 1 then
        splits[1].percent = api.omit_empty(splits[1].percent) or 100
      end
    end
  end
  return spec
end

---What is wrong with a defaulted spec, of the things that its CRD lets through.
---@param spec table
---@return string?
function M.problem(spec)
  for index, rule in ipairs(spec.rules or {}) do
    if not (rule.http and rule.http.paths) then
      return ("spec.rules[%d] has no http paths"):format(index - 1)
    end
    -- Such a rule would name no gateway, which Istio reads as all of them, the public one included.
    if not lists.contains(api.VISIBILITIES, rule.visibility) then
      return ("spec.rules[%d] has the unknown visibility %q"):format(index - 1, rule.visibility)
    end
  end
end

---The rules of one visibility, or all of them.
---@param spec table
---@param visibility? ingress.Visibility
---@return table[]
function M.rules(spec, visibility)
  return lists.filter(spec.rules, function(rule)
    return not visibility or rule.visibility == visibility
  end)
end

---The hosts of those rules, sorted.
---@param spec table
---@param visibility? ingress.Visibility
---@return string[]
function M.hosts(spec, visibility)
  local hosts = {}
  for _, rule in ipairs(M.rules(spec, visibility)) do
    for _, host in ipairs(rule.hosts or {}) do
      hosts[#hosts + 1] = host
    end
  end
  return lists.union(hosts)
end

---@param entry table
---@param hosts string[]
---@return boolean
local function covers(entry, hosts)
  for _, host in ipairs(hosts) do
    if not lists.contains(entry.hosts, host) then
      return false
    end
  end
  return true
end

---For each rule of a visibility, the `tls` entries that have all its hosts. An entry may repeat.
---As in net-istio, a rule without hosts ends the list.
---@param spec table
---@param visibility ingress.Visibility
---@return table[]
function M.tls(spec, visibility)
  local entries = {}
  for _, rule in ipairs(M.rules(spec, visibility)) do
    if not api.omit_empty(rule.hosts) then
      break
    end
    for _, entry in ipairs(spec.tls or {}) do
      if covers(entry, rule.hosts) then
        entries[#entries + 1] = entry
      end
    end
  end
  return entries
end

return M
