---@meta moonloop.internal.core
-- The sandbox's C bindings: runtime/lua/core*.c. All but `trim` work only during a pass.

---@class ml.internal.core: ml.internal.common
local core = {}

---@return string reconciler
---@return integer failures
---@return boolean ours
---@return ml.Object? object
---@return boolean partial
---@return ml.Object? last_seen
function core.inputs() end

---@param ours boolean
function core.set_ours(ours) end

---@param kind ml.Kind
---@param namespace string?
---@param name string
---@param track? boolean
---@param fields? string one path on each line
---@param body? boolean the fields reach beyond the metadata
---@return ml.Object?
---@return boolean partial its body has to be fetched
function core.get(kind, namespace, name, track, fields, body) end

---A cached object's managedFields, which has only our own entry.
---@param kind ml.Kind
---@param namespace string?
---@param name string
---@return table[]?
function core.managed(kind, namespace, name) end

---Whether a cached object, as it is now, was vouched for with this digest.
---@param kind ml.Kind
---@param namespace string?
---@param name string
---@param digest string in hex
---@param vouch? boolean vouch for it now
---@return boolean
function core.vouched(kind, namespace, name, digest, vouch) end

---@class ml.internal.Reading
---@field at fun(self: ml.internal.Reading, index: integer): ml.Object, boolean
---@field key fun(self: ml.internal.Reading, index: integer): string "NAMESPACE NAME"
---@field close fun(self: ml.internal.Reading)

---@param kind ml.Kind
---@param namespace string?
---@param labels string?
---@param track boolean
---@param fields string?
---@param body boolean
---@param index string? its paths
---@param value string?
---@return ml.internal.Reading
---@return integer count
function core.list(kind, namespace, labels, track, fields, body, index, value) end

---@param kind ml.Kind
---@param track? boolean
---@return string? api_version
---@return boolean namespaced
function core.served(kind, track) end

---@param text string JSON
---@param fields string
---@return string?
---@return string? error
function core.trim(text, fields) end

---See ml_pass_request in pass.h.
---@class ml.internal.PassRequest: ml.internal.Request
---@field view? ml.Kind
---@field target? string
---@field uid? string
---@field own? boolean
---@field base? string
---@field lean? boolean

---@async
---@param request ml.internal.PassRequest
---@return integer? status
---@return string body or, without a status, the reason
---@return string headers or, without a status, the message
function core.request(request) end

---@param event ml.internal.Event
function core.event(event) end

---`read` gives true and a piece of a stream; false and what `request` gives; or nil, to ask again.
---@class ml.internal.Exchange
---@field read async fun(self: ml.internal.Exchange): boolean?, any, string, string, string?
---@field stop fun(self: ml.internal.Exchange) ends a stream as if the server had
---@field close fun(self: ml.internal.Exchange)

---@param request table
---@return ml.internal.Exchange
function core.http(request) end

---@param seconds number
function core.requeue(seconds) end

---@param reconciler string
---@param namespace? string
---@param name? string
---@return boolean known
function core.enqueue(reconciler, namespace, name) end

---Adds a value to the pass's report.
---@param json string
function core.note(json) end

---Adds a line to what `moonloop explain` shows. Give names, never values.
---@param tag "r"|"w"|"s" a read, a write, or a write skipped
---@param ... string|false|nil joined as they are
function core.trace(tag, ...) end

---Ends the pass as inconclusive.
---@async
function core.halt() end

---@async
---@param name string
function core.lock(name) end

---@param name string
function core.unlock(name) end

---@param request string? JSON
---@return boolean? ready
---@return string? error
function core.probe(request) end

---@return string? version
---@return boolean ready
function core.probing() end

---@param ip string
function core.excuse(ip) end

---@param topic string
---@param value any nil retracts
function core.publish(topic, value) end

---@param topic? string
function core.keep(topic) end

---@param final? boolean
function core.reported(final) end

---@param topic string
---@param tracked boolean
---@return any[]
function core.collect(topic, tracked) end

---@param topic string
---@param tracked boolean
---@return integer
function core.count(topic, tracked) end

---@param reconciler string
---@param tracked boolean
---@return boolean
function core.complete(reconciler, tracked) end

---@param key string
---@return any
function core.store_get(key) end

---@param key string
---@param value any
---@param ttl? number
function core.store_set(key, value, ttl) end

return core
