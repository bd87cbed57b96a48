-- Serves the public TLS hosts of an Ingress: a listener for each on the external Gateway, which all Ingresses
-- share, and a grant that lets the Gateway read each Secret.
local api = require("ingress-gateway.api")
local conditions = require("moonloop.conditions")
local gateways = require("ingress-gateway.gateways")
local hash = require("moonloop.hash")
local knative = require("lib.knative.api")
local lists = require("moonloop.lists")
local moonloop = require("moonloop")
local names = require("lib.knative.names")
local owners = require("lib.knative.owners")
local specs = require("lib.knative.spec")

local M = {}

---The indexes on Gateways that this module needs.
M.INDEXES = { listener = "spec.listeners[].name" }

---The name of an Ingress's last listener, and the start of the others'.
---@param ingress ml.Object
---@return string
local function prefix(ingress)
  return "kni-" .. ingress.metadata.uid
end

---@async
---@param ctx ml.Context
---@param ingress ml.Metadata
---@param secret knative.Ref
---@param gateway knative.Ref
local function grant(ctx, ingress, secret, gateway)
  local suffix = ("-%s-%s"):format(secret.name, gateway.namespace)
  local name = names.child(ingress.name, suffix)
  local live = ctx:get(api.REFERENCE_GRANT, secret.namespace, name)
  local owner = live and owners.controller(live)
  local holder = owner and owner.kind == "Ingress" and owner.uid
    or moonloop.dig(live, "metadata", "labels", "moonloop.dev/owner")
  local exact = { "spec" }
  if holder and holder ~= ingress.uid then
    -- An Ingress of the same name in another namespace has the same Secret.
    name = names.child(ingress.name, "-" .. ingress.namespace .. suffix)
  elseif owner and secret.namespace ~= ingress.namespace then
    -- The garbage collector takes an owner in another namespace for gone, so labels take its place.
    exact = { "spec", "metadata.ownerReferences", "metadata.labels", "metadata.annotations" }
  end
  owners.apply(ctx, {
    apiVersion = api.GROUP .. "/" .. assert(ctx:served(api.REFERENCE_GRANT)),
    kind = "ReferenceGrant",
    metadata = { namespace = secret.namespace, name = name },
    spec = {
      from = { { group = api.GROUP, kind = "Gateway", namespace = gateway.namespace } },
      to = { { group = "", kind = "Secret", name = secret.name } },
    },
  }, exact, api.REFERENCE_GRANT)
end

---@param ingress ml.Object
---@param host string
---@param secret knative.Ref
---@return table listener with no name yet
local function listener(ingress, host, secret)
  local selector = { matchLabels = { ["kubernetes.io/metadata.name"] = ingress.metadata.namespace } }
  local reference = { group = "", kind = "Secret", name = secret.name, namespace = secret.namespace }
  return {
    hostname = host,
    port = api.PORTS.https,
    protocol = "HTTPS",
    tls = { mode = "Terminate", certificateRefs = { reference } },
    allowedRoutes = { namespaces = { from = "Selector", selector = selector } },
  }
end

---A Gateway's listeners, with those of the Ingress replaced. Where another does the same job it is relied on,
---since a Gateway may have only one for a host and port.
---@param existing table[]
---@param wanted table[]
---@param name string that of the last
---@return table[]
local function merged(existing, wanted, name)
  local function is_ours(other)
    return other.name:sub(1, #name) == name
  end
  local own = lists.filter(wanted, function(each)
    local rival = lists.find(existing, function(other)
      return other.hostname == each.hostname and other.port == each.port and not is_ours(other)
    end)
    if rival and not moonloop.equal({ rival.tls, rival.allowedRoutes }, { each.tls, each.allowedRoutes }) then
      error(moonloop.error("HostTaken", ("listener %s already has %s"):format(rival.name, each.hostname)))
    end
    return not rival
  end)
  for index, each in ipairs(own) do
    each.name = index == #own and name or name .. "-" .. hash.sha256(each.hostname):sub(1, 8)
  end
  local function key(each)
    return each.name
  end
  local list, left_out =
    conditions.merge_list(existing, own, { key = key, owned = is_ours, limit = api.MAX_LISTENERS })
  if left_out[1] then
    error(moonloop.error("GatewayFull", ("a Gateway holds only %d listeners"):format(api.MAX_LISTENERS)))
  end
  return list
end

---@async
---@param ctx ml.Context
---@param ingress ml.Object
---@param gateway knative.Ref|ml.Metadata
---@param wanted table[]
local function set_listeners(ctx, ingress, gateway, wanted)
  local name = names.qualified(gateway)
  -- The list is replaced whole. The lock keeps our passes apart, and the version guards others' edits.
  ---@async
  local _, err = ctx:try(ctx.lock, ctx, "gateway " .. name, function()
    local live, missing = gateways.get(ctx, gateway, "spec.listeners")
    if not live and wanted[1] then
      error(missing)
    end
    local existing = moonloop.dig(live, "spec", "listeners") or {}
    local list = merged(existing, wanted, prefix(ingress))
    if live and not moonloop.equal(list, existing) then
      local guard = { resourceVersion = live.metadata.resourceVersion }
      ctx:patch(live, { metadata = guard, spec = { listeners = list } })
    end
  end)
  local reason = moonloop.dig(err, "reason")
  if reason == "GatewayDoesNotExist" then
    ctx:event("Warning", "GatewayMissing", "Unable to update Gateway " .. name)
  elseif err and reason ~= "Conflict" then
    ctx:event("Warning", "GatewayUpdateFailed", "Failed to update Gateway " .. name .. ": " .. tostring(err))
  end
  if err then
    error(err, 0)
  end
end

---Takes the Ingress's listeners off every Gateway, but for one.
---@async
---@param ctx ml.Context
---@param ingress ml.Object
---@param except? knative.Ref
function M.withdraw(ctx, ingress, except)
  local query = { index = "listener", value = prefix(ingress), fields = { "spec.listeners[].name" } }
  for _, gateway in ipairs(ctx:list(api.GATEWAY, query)) do
    if not except or names.qualified(except) ~= names.qualified(gateway.metadata) then
      set_listeners(ctx, ingress, gateway.metadata, {})
    end
  end
end

---@async
---@param ctx ml.Context
---@param plan ingress_gateway.Plan
function M.reconcile(ctx, plan)
  local ingress, gateway, wanted = plan.ingress, plan.gateways[knative.PUBLIC], {}
  for index, each in ipairs(specs.public_certificates(plan.spec)) do
    grant(ctx, ingress.metadata, each.secret, gateway)
    wanted[index] = ctx:hook("listener", listener(ingress, each.host, each.secret), ingress)
  end
  if wanted[1] then
    set_listeners(ctx, ingress, gateway, wanted)
  end
  M.withdraw(ctx, ingress, wanted[1] and gateway)
  ctx:prune(api.REFERENCE_GRANT)
end

return M
