-- Picks the CRDs out of a user's objects, and finds what is wrong with them.
local Place = require("moonloop.testing.schema.place")
local decode = require("moonloop.testing.schema.decode")
local dig = require("moonloop.testing.rules.fields").dig
local kinds = require("moonloop.testing.server.kinds")
local problems = require("moonloop.testing.server.problems")
local rules = require("moonloop.testing.rules")
local set = require("moonloop.internal.util.tables").word_set
local validation = require("moonloop.testing.server.validation")

local M = {}

M.KIND = "apiextensions.k8s.io/v1/CustomResourceDefinition"

local UNKNOWN = set("unknown")

---@param crd table
---@return string id such as example.com/Site
function M.id(crd)
  return crd.spec.group .. "/" .. crd.spec.names.kind
end

---Specs give the same large CRDs again and again.
local usable = setmetatable({}, { __mode = "k" })

---@param crd table
---@return string? why nothing can be made of it
local function unusable(crd)
  local at = Place.root()
  decode(crd, kinds.of(M.KIND).schema, at)
  for _, path in ipairs({ "spec.group", "spec.names.kind", "spec.versions" }) do
    if not dig(crd, path) then
      return path .. " is missing"
    end
  end
  return problems.describe(problems.only(at.problems, Place.UNDECODABLE))
end

---Other objects are passed over, since projects publish their CRDs in bundles.
---@param objects any[]
---@return table[]?
---@return string? error
function M.among(objects)
  local crds = {}
  for _, object in ipairs(objects) do
    if type(object) ~= "table" or type(object.apiVersion) ~= "string" or type(object.kind) ~= "string" then
      return nil, "expected CRDs, each with its apiVersion and kind"
    end
    local kind = object.apiVersion .. "/" .. object.kind
    if kind == M.KIND then
      local why = not usable[object] and unusable(object)
      if why then
        return nil, ("the CRD %s: %s"):format(dig(object, "metadata.name") or #crds + 1, why)
      end
      crds[#crds + 1], usable[object] = object, true
    elseif kind:lower():find("customresourcedef") or kind:lower():find("^apiextensions") then
      return nil, ("%s is not served (did you mean %s?)"):format(kind, M.KIND)
    end
  end
  return crds
end

---@param crd table
---@return string? refusal why a server would refuse it
---@return string? unknown the fields that it would not know
function M.faults(crd)
  local kind, at = kinds.of(M.KIND), Place.root()
  local decoded = decode(crd, kind.schema, at)
  rules.load(kind.name)
  return problems.describe(validation.of_built_in(kind, decoded)),
    problems.describe(problems.only(at.problems, UNKNOWN))
end

---@param crds table[]
---@param kind ml.Kind of any version
---@return table? crd
function M.find(crds, kind)
  for _, crd in ipairs(crds) do
    if M.id(crd) == kind:gsub("/[^/]+/", "/") then
      return crd
    end
  end
end

return M
