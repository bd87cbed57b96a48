-- Which endpoints of a Service's EndpointSlices are ip targets.
local json = require("moonloop.json")
local gates = require("tgb.gates")
local nodes = require("tgb.nodes")

local M = {}

---@class tgb.SliceQuery
---@field family string ipv4 or ipv6
---@field port_name? string the name of the Service's port
---@field gate string the binding's readiness gate
---@field fail_open boolean
---@field pod async fun(namespace: string, name: string): ml.Object?
---@field node async fun(pod: ml.Object): ml.Object?

---@param list table? the API server sends null for an empty one
---@return table
local function items(list)
  return list ~= json.null and list or {}
end

---@param slice table
---@param name string?
---@return integer[]
local function ports_of(slice, name)
  local ports = {}
  for _, port in ipairs(items(slice.ports)) do
    if type(port.port) == "number" and (not name or name == "" or port.name == name) then
      ports[#ports + 1] = port.port
    end
  end
  return ports
end

---@async
---@param endpoint table
---@param pod ml.Object?
---@param query tgb.SliceQuery
---@return "wanted"|"fallback"|"pending"|nil
local function classify(endpoint, pod, query)
  local state = endpoint.conditions or {}
  if not pod then
    return "pending"
  elseif state.ready ~= false then
    return "wanted"
  elseif not gates.is_true(pod, "ContainersReady") then
    return gates.listed(pod, query.gate) and "pending" or nil
  end
  -- A gated pod cannot turn ready before it is registered, so its containers and its node decide.
  local readiness = nodes.readiness(query.node(pod))
  if readiness == "True" and state.terminating ~= true then
    return "wanted"
  end
  return readiness == "Unknown" and "fallback" or nil
end

---An endpoint that is in two slices comes twice, since the checkpoint counts both.
---@async
---@param slices table[]
---@param query tgb.SliceQuery
---@return tgb.Target[]
---@return boolean pending an endpoint is expected to become a target
function M.targets(slices, query)
  local found = { wanted = {}, fallback = {}, pending = {} }
  for _, slice in ipairs(slices) do
    local ports = slice.addressType:lower() == query.family and ports_of(slice, query.port_name) or {}
    for _, endpoint in ipairs(ports[1] and items(slice.endpoints) or {}) do
      local ref, address = endpoint.targetRef, items(endpoint.addresses)[1]
      if ref and ref.kind == "Pod" and ref.name and address then
        local pod = query.pod(ref.namespace or slice.metadata.namespace, ref.name)
        local class = classify(endpoint, pod, query)
        for _, port in ipairs(class and ports or {}) do
          table.insert(found[class], { id = address, port = port, pod = pod })
        end
      end
    end
  end
  return #found.wanted == 0 and query.fail_open and found.fallback or found.wanted, #found.pending > 0
end

return M
