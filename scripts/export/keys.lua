-- The names of the keys in Consul.

local entries = require("export.entries")
local template = require("export.template")
local values = require("export.value")

local M = {}

M.DEFAULT_TEMPLATE = "{{ id }}"

---@param text string
---@param entry export.Entry
---@return string? middle
---@return string? problem
local function render(text, entry)
  local fields = values.fields(entry)
  fields.Id = entries.id(entry)
  return template.render(text ~= "" and text or M.DEFAULT_TEMPLATE, fields)
end

---@param text string
---@return string? problem
function M.check_template(text)
  local sample = { namespace = "", name = "", port_name = "", value = { ClusterName = "", port = 0 } }
  return select(2, render(text, sample))
end

---Everything that this controller stores starts with this.
---@param settings table
---@return string
function M.root(settings)
  return settings["kv-prefix"] .. "/"
end

---@param settings table
---@return string prefix
---@return string suffix
local function service_affixes(settings)
  return M.root(settings) .. "services/", "/clusters/" .. settings["cluster-id"]
end

---@param settings table
---@param entry export.Entry
---@return string
function M.service(settings, entry)
  local prefix, suffix = service_affixes(settings)
  return prefix .. assert(render(settings["key-template"], entry)) .. suffix
end

---A test for whether a key is named as this cluster's entries are, under any template.
---@param settings table
---@return fun(key: string): boolean
function M.service_test(settings)
  local prefix, suffix = service_affixes(settings)
  return function(key)
    return key:sub(-#suffix) == suffix and key:sub(1, #prefix) == prefix
  end
end

---@param settings table
---@return string
function M.nodes(settings)
  return M.root(settings) .. "nodes/" .. settings["cluster-id"]
end

---@param settings table
---@return string
function M.lock(settings)
  return ("%sleadership/%s-leader"):format(M.root(settings), settings["cluster-id"])
end

return M
