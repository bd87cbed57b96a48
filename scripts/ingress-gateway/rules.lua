-- The rules of an HTTPRoute. A plain rule carries traffic. A probe rule is its twin for probes, which it
-- stamps with the route's version. An endpoint rule leads probes to one backend, whatever its weight.
local go = require("lib.go")
local knative = require("lib.knative.api")
local lists = require("moonloop.lists")
local moonloop = require("moonloop")

local dig = moonloop.dig

local M = {}

local ENDPOINTS = "/.well-known/knative/revision/"

---@param headers? table<string, string>
---@return table
local function header_filter(headers)
  local set = {}
  for name, value in moonloop.sorted_pairs(headers or {}) do
    set[#set + 1] = { name = name, value = value }
  end
  return { type = "RequestHeaderModifier", requestHeaderModifier = { set = go.omit_empty(set) } }
end

---The filters of a backend that adds no headers.
M.NO_HEADERS = { header_filter() }

---@param map? table<string, any>
---@param key string
---@param value any
---@return table
local function with(map, key, value)
  local copy = moonloop.copy(map or {})
  copy[key] = value
  return copy
end

---@param header { name: string }
---@return boolean
local function is_hash(header)
  return header.name == knative.HASH_HEADER
end

---@param split table
---@return table
local function backend_ref(split)
  return {
    group = "",
    kind = "Service",
    name = split.serviceName,
    port = split.servicePort,
    weight = split.percent or 0,
    filters = { header_filter(split.appendHeaders) },
  }
end

---The plain rule for a path of an Ingress or, given a version, its probe rule.
---@param path table
---@param version? string
---@return table
function M.of_path(path, version)
  local wanted, appended = path.headers, path.appendHeaders
  if version then
    wanted = with(wanted, knative.HASH_HEADER, { exact = knative.HASH_OVERRIDE })
    appended = with(appended, knative.HASH_HEADER, version)
  end
  local headers, filters = {}, { appended and header_filter(appended) }
  for name, match in moonloop.sorted_pairs(wanted or {}) do
    table.insert(headers, 1, { type = "Exact", name = name, value = match.exact })
  end
  if go.omit_empty(path.rewriteHost) then
    filters[#filters + 1] = { type = "URLRewrite", urlRewrite = { hostname = path.rewriteHost } }
  end
  local prefix = { type = "PathPrefix", value = go.omit_empty(path.path) or "/" }
  return {
    matches = { { path = prefix, headers = go.omit_empty(headers) } },
    filters = go.omit_empty(filters),
    backendRefs = go.omit_empty(lists.map(path.splits, backend_ref)),
  }
end

---@param namespace string
---@param backend table
---@param version string
---@return table
function M.endpoint(namespace, backend, version)
  local rule = M.of_path({ path = ENDPOINTS .. namespace .. "/" .. backend.name }, version)
  rule.backendRefs = { with(backend, "weight", 100) }
  return rule
end

---Whether it is a probe rule or an endpoint rule.
---@param rule table
---@return boolean
function M.is_probe(rule)
  return lists.find(dig(rule, "matches", 1, "headers"), is_hash) ~= nil
end

---@param rule table
---@return boolean
function M.is_endpoint(rule)
  return M.is_probe(rule) and M.request_for(rule):sub(1, #ENDPOINTS) == ENDPOINTS
end

---The path and headers that a probe needs, besides its usual ones, to match a rule.
---@param rule table
---@return string
---@return table<string, string>?
function M.request_for(rule)
  local headers = {}
  for _, header in ipairs(dig(rule, "matches", 1, "headers") or {}) do
    headers[header.name] = not is_hash(header) and header.value or nil
  end
  return dig(rule, "matches", 1, "path", "value") or "/", go.omit_empty(headers)
end

---The header in which a rule sets the version, if it does.
---@param rule table
---@return table? header with `name` and `value`
function M.stamp(rule)
  for _, filter in ipairs(rule.filters or {}) do
    if filter.requestHeaderModifier then
      return lists.find(filter.requestHeaderModifier.set, is_hash)
    end
  end
end

---The backends of the plain rules, in order.
---@param rules table[]
---@return table[]
function M.backends(rules)
  local backends = {}
  for _, rule in ipairs(rules) do
    for _, backend in ipairs(not M.is_probe(rule) and rule.backendRefs or {}) do
      backends[#backends + 1] = backend
    end
  end
  return backends
end

return M
