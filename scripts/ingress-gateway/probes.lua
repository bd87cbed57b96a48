-- Asks a Gateway's pods whether they serve a route. A key has one probe, but each route of an Ingress goes
-- at its own pace. So its pass publishes the probes that it needs, and their own keys publish the results.
local gateways = require("ingress-gateway.gateways")
local knative = require("lib.knative.probes")
local lists = require("moonloop.lists")
local names = require("lib.knative.names")
local rules = require("ingress-gateway.rules")

local M = {}

M.TOPICS = "probe "
local RESULTS = "probed "
-- Each topic has one publisher, so nobody need be woken when all keys have reported.
local ANYONE = { from = {} }
-- An old backend may be broken, and that may be why it is being left.
local PATIENCE_WITH_OLD = 2

---@async
---@param ctx ml.Context
---@param name string
function M.reconcile(ctx, name)
  local probe = ctx:collect(M.TOPICS .. name, ANYONE)[1]
  local passed = ctx:probe(probe)
  local _, _, failures = ctx:probing()
  if passed or failures then
    ctx:publish(RESULTS .. name, { version = probe.version, passed = passed, failures = failures })
  end
end

---A request that matches each of those rules, for each host and pod.
---@async
---@param ctx ml.Context
---@param site ingress_gateway.Site
---@param route ml.Object
---@param scheme string
---@param list table[]
---@return ml.ProbeTarget[]
local function targets(ctx, site, route, scheme, list)
  -- A host that is on its way out may have lost its listener already.
  local hosts = lists.filter(route.spec.hostnames, function(host)
    return lists.contains(site.hosts, host)
  end)
  hosts = hosts[1] and hosts or site.hosts
  local found = {}
  for _, pod in ipairs(gateways.pods(ctx, site.gateway, scheme)) do
    for _, rule in ipairs(list) do
      local path, headers = rules.request_for(rule)
      for i = site.public and 1 or #hosts, #hosts do
        local url = scheme .. "://" .. hosts[i] .. path
        found[#found + 1] = { ip = pod.ip, host = pod.host, port = pod.port, url = url, headers = headers }
      end
    end
  end
  return found
end

---Whether every pod has answered for a route of that step. Only a 200 counts: any other status may come
---from the gateway itself, with no backend behind it.
---@async
---@param ctx ml.Context
---@param site ingress_gateway.Site
---@param step ingress_gateway.Step
---@param route ml.Object as stored
---@return boolean
function M.have_passed(ctx, site, step, route)
  local ingress, meta = site.plan.ingress, route.metadata
  ---@async
  local function ask(name, list, patience)
    if not list[1] then
      return true
    end
    local found = targets(ctx, site, route, site.redirected and not step.redirect and "https" or "http", list)
    local probe = knative.request(step.version, found, ctx.settings["probe-max-retry-seconds"])
    if step.redirect then
      probe.accept = { { status = { 301, 302, 303, 307, 308 }, pass = true } }
    end
    probe.patience, probe.proxy_protocol = patience or probe.patience, site.gateway.proxy_protocol
    probe = ctx:hook("probe", probe, ingress)
    -- A result holds for one state of one route, and not for an Ingress that is made again.
    probe.version = ("%s %s %d"):format(ingress.metadata.uid, meta.uid, meta.generation)
    ctx:publish(M.TOPICS .. name, probe)
    local result = ctx:collect(RESULTS .. name, ANYONE)[1]
    if result and result.version == probe.version then
      return result.passed, result.failures
    end
  end

  local needed, old = {}, {}
  for _, rule in ipairs(route.spec.rules) do
    if step.redirect or rules.is_probe(rule) then
      table.insert(step.is_old and step.is_old(rule) and old or needed, rule)
    end
  end
  local passed, failures = ask(names.qualified(meta), needed)
  local old_passed, given_up = ask(names.qualified(meta) .. " old", old, PATIENCE_WITH_OLD)
  knative.warn(ctx, failures)
  return passed and (old_passed or given_up ~= nil) or false
end

return M
