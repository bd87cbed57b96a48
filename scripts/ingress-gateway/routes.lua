-- The HTTPRoutes of an Ingress in their final form. They equal net-gateway-api's wherever its are right.
local api = require("ingress-gateway.api")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local knative = require("lib.knative.api")
local lists = require("moonloop.lists")
local moonloop = require("moonloop")
local names = require("lib.knative.names")
local rules = require("ingress-gateway.rules")
local specs = require("lib.knative.spec")

local M = {}

---The rules of an Ingress that have the same hosts and visibility.
---@class ingress_gateway.Site
---@field plan ingress_gateway.Plan
---@field name string
---@field hosts string[] sorted
---@field gateway ingress_gateway.Gateway
---@field public boolean
---@field redirected boolean
---@field paths table[]

---@param name string
---@param value any
---@return string
local function with_digest(name, value)
  return name .. "-" .. hash.sha256(json.encode(value)):sub(1, 8)
end

---@param plan ingress_gateway.Plan
---@return ingress_gateway.Site[]
function M.sites(plan)
  local sites, by_name = {}, {}
  for _, rule in ipairs(plan.spec.rules or {}) do
    local hosts, public = lists.union(rule.hosts), rule.visibility == knative.PUBLIC
    local name = string.gsub(hosts[#hosts], "^%*", "wildcard")
    local holder = by_name[name]
    if holder and not (holder.public == public and moonloop.equal(holder.hosts, hosts)) then
      name = with_digest(name, { hosts, public })
    end
    local site = by_name[name]
    if not site then
      site = { plan = plan, name = name, hosts = hosts, gateway = plan.gateways[rule.visibility], paths = {} }
      site.public, site.redirected = public, public and plan.spec.httpOption == "Redirected"
      sites[#sites + 1], by_name[name] = site, site
    end
    table.move(rule.http.paths, 1, #rule.http.paths, #site.paths + 1, site.paths)
  end
  return sites
end

---@param site ingress_gateway.Site
---@param name string
---@param ports integer[] the Gateway's listeners to attach to; with none, all
---@param list table[] its rules
---@return ml.Object
local function route(site, name, ports, list)
  local meta, gateway, parents = site.plan.ingress.metadata, site.gateway, {}
  local labels, annotations = moonloop.copy(meta.labels or {}), moonloop.copy(meta.annotations or {})
  labels[knative.INGRESS_LABEL] = names.child(meta.name, "")
  labels[knative.VISIBILITY_LABEL] = site.public and "" or "cluster-local"
  labels[knative.TAG_LABEL] = specs.tag(meta, site.hosts) or labels[knative.TAG_LABEL]
  annotations["kubectl.kubernetes.io/last-applied-configuration"] = nil
  for i = 1, math.max(1, #ports) do
    parents[i] = { group = api.GROUP, kind = "Gateway", namespace = gateway.namespace, name = gateway.name }
    parents[i].port = ports[i]
  end
  return {
    apiVersion = api.GROUP .. "/v1",
    kind = "HTTPRoute",
    metadata = { name = name, namespace = meta.namespace, labels = labels, annotations = annotations },
    spec = { hostnames = moonloop.copy(site.hosts), parentRefs = parents, rules = list },
  }
end

---The routes that carry a site's traffic. If one cannot hold all the paths, each path gets its own: were
---they dealt out in order, an edit would move some from one route to another, and lose requests on the way.
---@param site ingress_gateway.Site
---@return ml.Object[]
function M.serving(site)
  local function route_for(name, paths)
    local list = {}
    for index, path in ipairs(paths) do
      list[index], list[#paths + index] = rules.of_path(path, site.plan.version), rules.of_path(path)
    end
    for _, rule in ipairs(site.gateway.timeouts and list or {}) do
      rule.timeouts = { request = "0s" }
    end
    return route(site, name, { site.redirected and api.PORTS.https or nil }, list)
  end
  if #site.paths * 2 <= api.MAX_RULES then
    return { site.paths[1] and route_for(site.name, site.paths) }
  end
  local made = {}
  return lists.map(site.paths, function(path)
    local name = with_digest(site.name, rules.of_path(path).matches)
    if not made[name] then
      made[name] = route_for(name, { path })
      return made[name]
    end
  end)
end

---@param site ingress_gateway.Site
---@param ports integer[] those on which the Gateway takes plain HTTP
---@return ml.Object
function M.redirect(site, ports)
  local rule = rules.of_path({})
  rule.filters = { { type = "RequestRedirect", requestRedirect = { scheme = "https", statusCode = 301 } } }
  return route(site, site.name .. "-redirect", ports, { rule })
end

return M
