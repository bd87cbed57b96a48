-- Knative's two ConfigMaps. While one is missing or invalid, its last good data applies.
local config_istio = require("ingress.config_istio")
local moonloop = require("moonloop")

local M = {}

local ISTIO, NETWORK = "config-istio", "config-network"

M.NAMES = { ISTIO, NETWORK }

---@class ingress.Config
---@field gateways ingress.Sides
---@field local_tls boolean

---@param data table<string, string>
---@return { local_tls: boolean }?
---@return string? problem
local function parse_network(data)
  local value = data["cluster-local-domain-tls"] or ""
  local mode = value:lower()
  if mode ~= "enabled" and mode ~= "disabled" and mode ~= "" then
    return nil, ("cluster-local-domain-tls is %q, and must be enabled or disabled"):format(value)
  end
  return { local_tls = mode == "enabled" }
end

local PARSERS = { [ISTIO] = config_istio.parse, [NETWORK] = parse_network }

---@async
---@param ctx ml.Context
---@param name string
---@return table? parsed
---@return string? problem
---@return table? data
local function read(ctx, name)
  local config_map = ctx:get("v1/ConfigMap", ctx.settings["system-namespace"], name)
  if not config_map then
    return nil, "it does not exist"
  end
  local data = config_map.data or {}
  local parsed, problem = PARSERS[name](data, ctx.settings)
  return parsed, problem, data
end

---The data is stored unparsed, so that it still serves scripts that are loaded later.
---@param ctx ml.Context
---@param name string
---@return table? parsed
local function last_good(ctx, name)
  local data = ctx.store:get(name)
  return data and (PARSERS[name](data, ctx.settings))
end

---A singleton that remembers each good ConfigMap, and reports a bad one once for all Ingresses.
---@async
---@param ctx ml.Context
function M.reconcile(ctx)
  for _, name in ipairs(M.NAMES) do
    local parsed, problem, data = read(ctx, name)
    if parsed then
      ctx.store:set(name, data)
    else
      local effect = last_good(ctx, name) and "keeping the last good one" or "waiting for a good one"
      ctx.log:error("unusable configuration: " .. effect, {
        configmap = ctx.settings["system-namespace"] .. "/" .. name,
        error = problem,
      })
    end
  end
end

---@async
---@param ctx ml.Context
---@param name string
---@return table? parsed nil if there has never been a good one
local function in_force(ctx, name)
  return read(ctx, name) or last_good(ctx, name)
end

---@async
---@param ctx ml.Context
---@return ingress.Sides?
function M.gateways(ctx)
  return in_force(ctx, ISTIO)
end

---Raises unless both are known. That is not retried, since any change to them wakes the pass.
---@async
---@param ctx ml.Context
---@return ingress.Config
function M.get(ctx)
  local gateways, network = in_force(ctx, ISTIO), in_force(ctx, NETWORK)
  if not (gateways and network) then
    local err = moonloop.error("NotConfigured", "waiting for a valid " .. (gateways and NETWORK or ISTIO))
    err.terminal = true
    error(err)
  end
  return { gateways = gateways, local_tls = network.local_tls }
end

return M
