-- Requests to the API server: their errors, and what stands in for a write in a dry run.
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local json = require("moonloop.json")
local secrets = require("moonloop.internal.secrets")
local tables = require("moonloop.internal.tables")
local url = require("moonloop.url")

local M = {}

M.TYPES = {
  merge = "application/merge-patch+json",
  json = "application/json-patch+json",
  strategic = "application/strategic-merge-patch+json",
  apply = "application/apply-patch+yaml",
  object = "application/json",
}

local REASONS = {
  [400] = "BadRequest",
  [401] = "Unauthorized",
  [403] = "Forbidden",
  [404] = "NotFound",
  [409] = "Conflict",
  [422] = "Invalid",
  [429] = "TooManyRequests",
}

-- Not 500, which is also the answer to some malformed applies.
local OUTAGE = {}
for _, outcome in ipairs({ "Connection", "Refused", "Timeout", "TLS", 429, 502, 503, 504 }) do
  OUTAGE[outcome] = true
end
local outages = setmetatable({}, { __mode = "k" })

---@async
---@param request ml.internal.PassRequest
---@param verb string
---@return table? reply
---@return ml.Error?
local function send(request, verb)
  local status, body, extra = core.request(request)
  local reply = status and json.decode(body)
  if status and status < 300 and type(reply) == "table" then
    return reply
  end
  local reason, message = body, extra
  if status then
    reply = type(reply) == "table" and reply or {}
    reason = type(reply.reason) == "string" and reply.reason ~= "" and reply.reason
      or REASONS[status]
      or "InternalError"
    message = type(reply.message) == "string" and reply.message or body:sub(1, 200):gsub("[^ -~]+", " ")
  end
  local place = (request.namespace and request.namespace .. "/" or "") .. (request.target or "")
  local err = errors.new(reason, ("%s %s %s: %s"):format(verb, request.kind, place, message), status)
  outages[err] = OUTAGE[status or reason]
  return nil, err
end

---Whether this error says that the API server was away or busy.
---@param raised any
---@return boolean
function M.is_outage(raised)
  return outages[raised] == true
end

---The kind in the version that the server has.
---@param kind ml.internal.Kind
---@return ml.Kind
local function served_name(kind)
  local api_version = kind.versions and kind.watched and core.served(kind.name)
  return api_version and api_version .. "/" .. kind.kind or kind.name
end

---The object as the server has it, managedFields included.
---@async
---@param kind ml.internal.Kind
---@param namespace? string
---@param name string
---@return ml.Object?
---@return ml.Error? why if it is absent
function M.get(kind, namespace, name)
  local request = {
    method = "GET",
    kind = served_name(kind),
    namespace = namespace,
    name = name,
    view = kind.name,
    target = name,
  }
  local object, err = send(request, "get")
  if err and err.reason ~= "NotFound" and err.reason ~= "NotServed" then
    error(err)
  end
  return secrets.notice(object), err
end

---@async
---@param kind ml.internal.Kind
---@param namespace? string
---@param name? string
---@param labels? string
---@param found table<string, ml.Object> gets each, under a key that sorts by namespace and name
local function list_into(kind, namespace, name, labels, found)
  local selectors = { labels and "labelSelector=" .. url.escape(labels) }
  selectors[#selectors + 1] = name and "fieldSelector=" .. url.escape("metadata.name=" .. name)
  local query = selectors[1] and table.concat(selectors, "&")
  local list, err = send({ method = "GET", kind = kind.name, namespace = namespace, query = query }, "list")
  if err and err.reason ~= "NotServed" then
    error(err)
  end
  for _, item in ipairs(list and list.items or {}) do
    item.apiVersion, item.kind = kind.api_version, kind.kind
    found[M.identity(kind, item.metadata.namespace, item.metadata.name)] = item
  end
end

---Lists what is declared with cache = false. It asks for no other place, since the roles allow none.
---@async
---@param kind ml.internal.Kind
---@param namespace? string
---@param labels? string
---@return ml.Object[]
function M.list(kind, namespace, labels)
  local found, items = {}, json.array()
  for _, entry in ipairs(kind.entries) do
    local unwatched = entry.role ~= "writes" and not entry.cache
    for _, place in ipairs(unwatched and (entry.namespaces or { namespace or false }) or {}) do
      for _, name in ipairs((namespace or place) == place and (entry.names or { false }) or {}) do
        list_into(kind, place or nil, name or nil, labels, found)
      end
    end
  end
  for _, item in tables.sorted_pairs(found) do
    items[#items + 1] = item
  end
  return items
end

---@param tag "r"|"w"|"s"
---@param verb string
---@param kind ml.internal.Kind
---@param namespace? string
---@param name? string
---@param remark? string
function M.trace(tag, verb, kind, namespace, name, remark)
  core.trace(
    tag,
    verb,
    " ",
    kind.name,
    " ",
    namespace,
    namespace and "/",
    name or "*",
    remark and ": ",
    remark
  )
end

---@class ml.internal.Write
---@field verb "create"|"update"|"status"|"patch"|"delete"
---@field kind ml.internal.Kind
---@field object ml.Object names the target
---@field type "merge"|"json"|"strategic"|"apply"|"object"
---@field body table
---@field subresource? string
---@field own? boolean see ml_pass_request in pass.h
---@field base? string
---@field before? ml.Object
---@field predict? fun(): ml.Object? what the object would become

---@param ctx ml.internal.Context
---@param write ml.internal.Write
---@return ml.Object
local function hold_back(ctx, write)
  local meta, after = write.object.metadata, write.predict and write.predict()
  local note = {
    type = "write",
    verb = write.verb,
    kind = write.kind.name,
    namespace = meta.namespace,
    name = meta.name,
  }
  if controller.input.details then
    note.before, note.after = write.before, after
    note.patch = write.verb == "patch" and write.type ~= "merge" and write.body or nil
  end
  core.note(json.encode(note))
  ctx._held_back = true
  if after or write.verb == "delete" then
    ctx._predicted[M.identity(write.kind, meta.namespace, meta.name)] = after and json.encode(after) or false
  end
  return after or write.object
end

---@param kind ml.internal.Kind
---@param namespace? string
---@param name string
---@return string
function M.identity(kind, namespace, name)
  return kind.name .. " " .. (namespace or "") .. " " .. name
end

---@async
---@param ctx ml.internal.Context
---@param write ml.internal.Write
---@return ml.Object?
---@return ml.Error?
function M.write(ctx, write)
  local object, body = write.object, json.encode(write.body)
  secrets.notice(object)
  if ctx.dry_run then
    M.trace("s", write.verb, write.kind, object.metadata.namespace, object.metadata.name, "held back")
    return hold_back(ctx, write)
  end
  local deleting, meta = write.verb == "delete", object.metadata
  local method = deleting and "DELETE" or write.type == "object" and "POST" or "PATCH"
  local query = "fieldManager="
    .. url.escape(controller.manager)
    .. (write.type == "apply" and "&force=true" or "")
  local reply, err = send({
    method = method,
    kind = object.apiVersion .. "/" .. object.kind,
    namespace = meta.namespace,
    name = method ~= "POST" and meta.name or nil,
    subresource = write.subresource,
    query = not deleting and query or nil,
    content_type = M.TYPES[write.type],
    body = body,
    -- Only these replies hold the object itself.
    view = (write.subresource or "status") == "status" and write.kind.name or nil,
    target = meta.name,
    uid = deleting and meta.uid or nil,
    own = write.own ~= false,
    base = write.base,
    lean = write.type ~= "apply",
  }, write.verb == "status" and "write the status of" or write.verb)
  M.trace("w", write.verb, write.kind, meta.namespace, meta.name, err and err.reason)
  return reply, err
end

return M
