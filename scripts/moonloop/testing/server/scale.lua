-- The scale subresource: an object's replicas, as a Scale.
local Place = require("moonloop.testing.schema.place")
local builtin = require("moonloop.testing.schema.builtin")
local decode = require("moonloop.testing.schema.decode")
local dig = require("moonloop.testing.rules.fields").dig
local is = require("moonloop.testing.rules.is")
local problems = require("moonloop.testing.server.problems")
local refuse = require("moonloop.testing.server.refuse")
local selector = require("moonloop.selector")
local tables = require("moonloop.internal.util.tables")

local M = {}

M.KIND = { name = "Scale", group = "autoscaling", schema = builtin.type("Scale") }

---@param kind ml.testing.Kind
---@param object table
---@return table
function M.of(kind, object)
  local paths, meta = assert(kind.scale), object.metadata
  local wanted = dig(object, paths.specReplicasPath) or kind.built_in and 1 or 0
  local labels = paths.labelSelectorPath and dig(object, paths.labelSelectorPath)
  if kind.built_in and selector.validate(dig(object, "spec.selector")) then
    labels = selector.format(dig(object, "spec.selector"))
  end
  return {
    apiVersion = "autoscaling/v1",
    kind = "Scale",
    metadata = {
      name = meta.name,
      namespace = meta.namespace,
      uid = meta.uid,
      resourceVersion = meta.resourceVersion,
      creationTimestamp = meta.creationTimestamp,
    },
    spec = { replicas = wanted ~= 0 and wanted or nil },
    status = {
      replicas = dig(object, paths.statusReplicasPath) or 0,
      selector = labels ~= "" and labels or nil,
    },
  }
end

---A copy of the object with the replicas of a Scale.
---@param kind ml.testing.Kind
---@param object table
---@param scale any
---@return table
function M.resized(kind, object, scale)
  local at = Place.root()
  scale = decode(scale, M.KIND.schema, at) or refuse.with(400, "the body is not a Scale")
  at.problems = problems.only(at.problems, Place.UNDECODABLE)
  at:to("spec.replicas"):check(scale.spec.replicas, is.natural)
  problems.refuse(at.problems, 422, M.KIND, object.metadata.name)
  if (scale.metadata.uid or object.metadata.uid) ~= object.metadata.uid then
    refuse.with(409, "Precondition failed: UID in precondition: %s", scale.metadata.uid)
  end
  local resized = tables.copy(object)
  local parent, path, last = resized, assert(kind.scale).specReplicasPath:match("^(.*)%.(.-)$")
  for name in path:gmatch("[^.]+") do
    parent[name] = parent[name] or {}
    parent = parent[name]
  end
  parent[last], resized.metadata.resourceVersion = scale.spec.replicas or 0, scale.metadata.resourceVersion
  return resized
end

return M
