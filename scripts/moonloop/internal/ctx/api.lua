-- Requests to the API server: their errors, and their steps in the record.
local controller = require("moonloop.internal.controller")
local emptying = require("moonloop.internal.ctx.emptying")
local errors = require("moonloop.internal.util.errors")
local json = require("moonloop.json")
local native = require("moonloop.internal.native.sandbox")
local restless = require("moonloop.internal.ctx.restless")
local secrets = require("moonloop.internal.ctx.secrets")
local tables = require("moonloop.internal.util.tables")
local url = require("moonloop.url")

local M = {}

local CONTENT_TYPES = {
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

local AWAY = { Connection = true, Refused = true, Timeout = true, TLS = true, Credentials = true }

---Whether a failure says nothing of the scripts. Not every 500: that also answers some malformed applies.
---@param status integer?
---@param reason string
---@param message string
---@return boolean
local function is_outage(status, reason, message)
  if status == 500 then
    return (message:find("failed calling webhook") or message:find("etcdserver")) ~= nil
  end
  return status and (status > 500 or status == 429 or status == 401) or not status and AWAY[reason] == true
end

---An object's name in records and identities. Another cluster's is not its namesake here.
---@param kind ml.internal.Kind
---@param name? string
---@return string?
local function shown(kind, name)
  return kind.remote and name .. "@" .. kind.remote.name or name
end

---Notes that a write was not sent.
---@param verb string
---@param kind ml.internal.Kind
---@param meta ml.Metadata
---@param why string
function M.skip(verb, kind, meta, why)
  native.step("skip", verb, kind.name, meta.namespace, shown(kind, meta.name), why)
end

---@async
---@param request ml.internal.PassRequest
---@param kind ml.internal.Kind
---@return integer? status
---@return string body_or_reason
---@return string headers_or_message
---@return boolean held_back
local function send(request, kind)
  if kind.remote then
    request.kubeconfig, request.cluster, request.view = kind.remote.kubeconfig, kind.remote.name, nil
  end
  return native.request(request)
end

---@param request ml.internal.PassRequest
---@param verb string
---@param status integer?
---@param body string
---@param extra string
---@return table? reply
---@return ml.Error?
local function conclude(request, verb, status, body, extra)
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
  place = request.cluster and place .. "@" .. request.cluster or place
  local err = errors.new(reason, ("%s %s %s: %s"):format(verb, request.kind, place, message), status)
  err.retry_after = request.impatient and reply and tonumber((reply.details or {}).retryAfterSeconds) or nil
  if is_outage(status, reason, message) then
    native.outage()
  end
  return nil, err
end

---@async
---@param request ml.internal.PassRequest
---@param kind ml.internal.Kind
---@return table? reply
---@return ml.Error?
local function read(request, kind)
  local status, body, extra = send(request, kind)
  local reply, err = conclude(request, request.name and "get" or "list", status, body, extra)
  local details = { method = "GET", kind = request.kind, status = status, cluster = request.cluster }
  local result = status == 404 and "absent" or err and err.reason
  native.step("read", "fetch", kind.name, request.namespace, shown(kind, request.name), result, nil, details)
  return reply, err
end

---The kind in the version that the server has.
---@param kind ml.internal.Kind
---@return ml.Kind
local function served_name(kind)
  local api_version = kind.versions and kind.watched and native.served(kind.name)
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
  local object, err = read(request, kind)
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
  local list, err = read({ method = "GET", kind = kind.name, namespace = namespace, query = query }, kind)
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

---A review stores nothing, so rehearsals and standbys send it too.
---@async
---@param kind ml.internal.Kind
---@param namespace? string
---@param object ml.Object
---@return ml.Object
function M.review(kind, namespace, object)
  local request =
    { method = "POST", kind = kind.name, namespace = namespace, body = json.encode(object), readonly = true }
  local status, body, extra = send(request, kind)
  local reply, err = conclude(request, "create", status, body, extra)
  local details = { method = "POST", kind = kind.name, status = status }
  native.step("read", "review", kind.name, namespace, nil, err and err.reason, nil, details)
  return reply or error(err)
end

---@class ml.internal.Write
---@field verb "create"|"update"|"status"|"patch"|"delete"|"post"
---@field kind ml.internal.Kind
---@field object ml.Object names the target
---@field type "merge"|"json"|"strategic"|"apply"|"object"
---@field body table
---@field subresource? string
---@field base? string see ml_request in requests.h
---@field before? ml.Object nil for a creation

---@param kind ml.internal.Kind
---@param namespace? string
---@param name string
---@return string
function M.identity(kind, namespace, name)
  return kind.name .. " " .. (namespace or "") .. " " .. shown(kind, name)
end

---@param write ml.internal.Write
---@return ml.internal.PassRequest
local function request_for(write)
  local object, verb = write.object, write.verb
  local meta = object.metadata
  local method = verb == "delete" and "DELETE" or write.type == "object" and "POST" or "PATCH"
  local query = "fieldManager="
    .. url.escape(controller.manager)
    .. (write.type == "apply" and "&force=true" or "")
  return {
    method = method,
    kind = object.apiVersion .. "/" .. object.kind,
    namespace = meta.namespace,
    name = (method ~= "POST" or write.subresource) and meta.name or nil,
    subresource = write.subresource,
    query = verb ~= "delete" and query or nil,
    content_type = CONTENT_TYPES[write.type],
    body = json.encode(write.body),
    -- Only these replies hold the object itself.
    view = (write.subresource or "status") == "status" and write.kind.name or nil,
    target = meta.name or meta.generateName,
    uid = verb == "delete" and meta.uid or nil,
    base = write.base,
    lean = true,
    -- A budget may refuse for hours, and the script has other Pods to try.
    impatient = write.subresource == "eviction",
  }
end

---@param write ml.internal.Write
---@return "delete"|"empty"|nil
local function harm_of(write)
  return (write.verb == "delete" or write.subresource == "eviction") and "delete"
    or emptying.empties(write) and "empty"
    or nil
end

---@async
---@param ctx ml.internal.Context
---@param write ml.internal.Write
---@return ml.Object?
---@return ml.Error?
function M.write(ctx, write)
  local kind, meta, request = write.kind, secrets.notice(write.object).metadata, request_for(write)
  local verb = write.verb == "post" and "post " .. write.subresource or write.verb
  local identity, effect = M.identity(kind, meta.namespace, assert(request.target)), harm_of(write)
  local harm = effect and effect .. " " .. identity
  local refusal = harm and native.approve(harm, 1, effect == "delete" and meta.uid or nil)
  if refusal then
    M.skip(verb, kind, meta, "stopped by the brake")
    return nil, errors.new("Braked", refusal)
  end
  -- Neither of those writes one object twice.
  if meta.name and write.verb ~= "post" then
    restless.pace(ctx, write, write.subresource == "status" and identity .. " status" or identity, M.get)
  end
  -- The server knows nothing of what was held back, so it cannot judge a second write to that object.
  request.unverifiable = ctx._held and ctx._held[identity] ~= nil
  local status, body, extra, held = send(request, kind)
  local reply, err =
    conclude(request, verb == "status" and "write the status of" or verb, status, body, extra)
  local details = { method = request.method, kind = request.kind, status = status, harm = harm }
  details.type, details.subresource, details.body = write.type, write.subresource, write.body
  details.cluster = request.cluster
  if held then
    reply, err =
      require("moonloop.internal.ctx.held_back").conclude(ctx, identity, write, details, reply, err)
  end
  local name = meta.name or reply and reply.metadata.name or meta.generateName
  local result, deletes = err and err.reason or held and "HeldBack", harm and not err and 1 or nil
  native.step("write", verb, kind.name, meta.namespace, shown(kind, name), result, deletes, details)
  return reply, err
end

return M
