-- What a ConfigMap of scripts says. Its annotations are stored in clusters: never rename one.
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

---One state of the ConfigMap, as far as a verdict depends on it.
---@class host.Edit
---@field id string
---@field version string
---@field overlay? host.Overlay
---@field error? string why there is no overlay
---@field force boolean its version is the one to accept without a rehearsal
---@field ignored? string[] keys that hold no script
---@field uid? string of the ConfigMap

local M = {}

M.ACCEPT = "moonloop.dev/accept"
---Changing it asks for a fresh verdict.
M.REQUEST = "moonloop.dev/request"

---@param object ml.Object
---@return host.Edit
function M.read(object)
  local data, binary, annotations =
    object.data or {}, object.binaryData or {}, object.metadata.annotations or {}
  local overlay, err = sources.from_texts(data)
  local ignored = {}
  for _, keys in ipairs({ data, binary }) do
    for key in tables.sorted_pairs(keys) do
      if not sources.module_of(key) then
        ignored[#ignored + 1] = key
      elseif keys == binary and overlay then
        overlay, err =
          nil, key .. ":1: it is in binaryData, but a script must be Lua source, in UTF-8, in data"
      end
    end
  end
  local version = overlay and sources.version(overlay) or hash.table({ data, binary }):sub(1, 12)
  local force = annotations[M.ACCEPT] == version
  local basis = json.encode({ version, force, annotations[M.REQUEST] or "", table.concat(ignored, " ") })
  return {
    id = hash.sha256(basis):sub(1, 16),
    version = version,
    overlay = overlay,
    error = err,
    force = force,
    ignored = ignored[1] and ignored or nil,
    uid = object.metadata.uid,
  }
end

---@param module string
---@return string
function M.key_of(module)
  -- "a.init.lua" would be read as the module a.
  return module .. (module:find("%.init$") and ".init.lua" or ".lua")
end

---Replaces the ConfigMap's scripts, and keeps its other keys.
---@param object ml.Object
---@param overlay host.Overlay
function M.fill(object, overlay)
  for _, keys in ipairs({ object.data, object.binaryData }) do
    for key in pairs(keys) do
      keys[key] = not sources.module_of(key) and keys[key] or nil
    end
  end
  for module, source in pairs(overlay) do
    object.data[M.key_of(module)] = source.text
  end
end

return M
