-- The hash that names one version of an Ingress. Gateways echo it to probes, so it is part of every
-- VirtualService, and must equal net-istio's: a digest of the spec as Go's encoding/json writes it.
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local lists = require("moonloop.lists")
local omit_empty = require("ingress.api").omit_empty

local M = {}

---@param split table
---@return table
local function split_shape(split)
  return json.ordered({
    { "serviceNamespace", split.serviceNamespace },
    { "serviceName", split.serviceName },
    { "servicePort", split.servicePort },
    { "percent", omit_empty(split.percent) },
    { "appendHeaders", omit_empty(split.appendHeaders) },
  })
end

---@param path table
---@return table
local function path_shape(path)
  return json.ordered({
    { "path", omit_empty(path.path) },
    { "rewriteHost", omit_empty(path.rewriteHost) },
    { "headers", omit_empty(path.headers) },
    { "splits", lists.map(path.splits, split_shape) },
    { "appendHeaders", omit_empty(path.appendHeaders) },
  })
end

---@param rule table
---@return table
local function rule_shape(rule)
  return json.ordered({
    { "hosts", omit_empty(rule.hosts) },
    { "visibility", rule.visibility },
    { "http", { paths = lists.map(rule.http.paths, path_shape) } },
  })
end

---@param entry table
---@return table
local function tls_shape(entry)
  return json.ordered({
    { "hosts", omit_empty(entry.hosts) },
    { "secretName", omit_empty(entry.secretName) },
    { "secretNamespace", omit_empty(entry.secretNamespace) },
  })
end

---@param spec table defaulted and valid
---@param ingress ml.Metadata
---@return string
function M.of(spec, ingress)
  local shaped = json.ordered({
    { "tls", omit_empty(lists.map(spec.tls, tls_shape)) },
    { "rules", omit_empty(lists.map(spec.rules, rule_shape)) },
    { "httpOption", omit_empty(spec.httpOption) },
  })
  return hash.sha256(json.encode(shaped, { html = true }) .. ingress.namespace .. ingress.name)
end

return M
