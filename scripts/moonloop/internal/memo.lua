-- Remembers writes whose result the server altered, so that they are not sent again for ever.
local api = require("moonloop.internal.api")
local core = require("moonloop.internal.core")

local M = {}

local LIFETIME = 30 * 24 * 3600

---The keys of ctx.store begin with "u", so these never meet them.
---@param topic string
---@param kind ml.internal.Kind
---@param object ml.Object
---@return string
local function key_of(topic, kind, object)
  return "m" .. topic .. " " .. api.identity(kind, object.metadata.namespace, object.metadata.name)
end

---@param topic "apply"|"status"
---@param kind ml.internal.Kind
---@param reply ml.Object
---@param digest string of what was sent
function M.remember(topic, kind, reply, digest)
  core.store_set(key_of(topic, kind, reply), { digest, reply.metadata.resourceVersion or "" }, LIFETIME)
end

---@param topic "apply"|"status"
---@param kind ml.internal.Kind
---@param live ml.Object
---@param digest string
---@return boolean settled sending it gave this very version
---@return boolean altered the server is known to alter it
function M.recall(topic, kind, live, digest)
  local known = core.store_get(key_of(topic, kind, live))
  local altered = known ~= nil and known[1] == digest
  return altered and known[2] == live.metadata.resourceVersion, altered
end

---@param kind ml.internal.Kind
---@param object ml.Object
function M.forget(kind, object)
  core.store_set(key_of("apply", kind, object), nil)
  core.store_set(key_of("status", kind, object), nil)
end

return M
