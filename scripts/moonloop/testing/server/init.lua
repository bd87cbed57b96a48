-- An API server in memory. spec/contract/ holds it to the real one's answers.
local Store = require("moonloop.testing.server.store")
local admission = require("moonloop.testing.server.admission")
local json = require("moonloop.json")
local json_patch = require("moonloop.testing.server.json_patch")
local kinds = require("moonloop.testing.server.kinds")
local managers = require("moonloop.testing.server.managers")
local merge_patch = require("moonloop.internal.patch").merge
local moonloop = require("moonloop")
local parse_query = require("moonloop.testing.query").parse
local refuse = require("moonloop.testing.server.refuse")
local strategic_patch = require("moonloop.testing.server.strategic_patch")
local tables = require("moonloop.internal.tables")

local copy, equal = moonloop.copy, moonloop.equal

---@class ml.testing.Request
---@field method string
---@field kind ml.Kind
---@field namespace? string
---@field name? string
---@field subresource? string
---@field query? string
---@field content_type? string
---@field body? string
---@field fixture? boolean a new object keeps its uid, generation and times

---A request, resolved.
---@class ml.testing.Target
---@field kind ml.testing.Kind
---@field namespace? string
---@field name? string
---@field query table<string, string>
---@field live? table
---@field writer ml.testing.Writer
---@field fixture? boolean
---@field type_error integer

---@class ml.testing.Server
---@field store ml.testing.Store
---@field scopes table<string, boolean> whether each custom kind, by id, is namespaced; by default it is
---@field private now fun(): string
---@field private created integer
local Server = {}
Server.__index = Server

local SET_BY_SERVER =
  { "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "uid" }

---@param now fun(): string the time, as Kubernetes writes it
---@return ml.testing.Server
function Server.new(now)
  return setmetatable({ now = now, store = Store.new(now), scopes = {}, created = 0 }, Server)
end

---@param kind ml.testing.Kind
---@return boolean
function Server:namespaced(kind)
  if kind.namespaced ~= nil then
    return kind.namespaced
  end
  return self.scopes[kind.id] ~= false
end

---A stored object under the version of its kind that was asked for. It shares its contents.
---@param kind ml.testing.Kind
---@param object table
---@return table
function Server.as_version(kind, object)
  if object.apiVersion == kind.api_version then
    return object
  end
  local view = tables.shallow(object)
  view.apiVersion = kind.api_version
  return view
end

local function decode(body)
  return json.decode(body or "") or refuse.with(400, "the body is not JSON")
end

local function existing(target)
  return target.live or refuse.with(404, "%s %q not found", target.kind.name, tostring(target.name))
end

local function check_identity(target, object)
  if not (json.type(object) == "object" and json.type(object.metadata) == "object") then
    refuse.with(400, "the object has no metadata")
  end
  local meta = object.metadata
  if object.kind ~= target.kind.name or object.apiVersion ~= target.kind.api_version then
    refuse.with(400, "the object's apiVersion and kind do not match the request's")
  elseif target.name and meta.name ~= target.name then
    refuse.with(400, "the object's name does not match the request's")
  elseif target.namespace and (meta.namespace or target.namespace) ~= target.namespace then
    refuse.with(400, "the object's namespace does not match the request's")
  end
  meta.namespace = target.namespace
end

local function spec_differs(old, new)
  for _, object in ipairs({ old, new }) do
    for name in pairs(object) do
      if name ~= "metadata" and name ~= "status" and not equal(old[name], new[name]) then
        return true
      end
    end
  end
  return old.kind == "Deployment" and not equal(old.metadata.annotations, new.metadata.annotations)
end

local function check_no_new_finalizer(old, new)
  for _, name in ipairs(new.metadata.finalizers or {}) do
    if not tables.index_of(old.metadata.finalizers, name) then
      refuse.with(422, "metadata.finalizers: no new finalizers can be added if the object is being deleted")
    end
  end
end

---@private
---@param target ml.testing.Target
function Server:create(target, object)
  local kind, meta = target.kind, object.metadata
  local namespace = target.namespace and self.store:get("Namespace", nil, target.namespace)
  if namespace and namespace.metadata.deletionTimestamp then
    refuse.with(
      403,
      "unable to create new content in namespace %s because it is being terminated",
      meta.namespace
    )
  end
  self.created = self.created + 1
  meta.name = meta.name or (meta.generateName and ("%s%05d"):format(meta.generateName, self.created))
  if kind.has_status then
    object.status = nil
  end
  admission.admit(kind, object, target.type_error)
  if self.store:get(kind.id, meta.namespace, meta.name) then
    error(refuse.status(409, ("%s %q already exists"):format(kind.name, meta.name), "AlreadyExists"))
  end
  for _, name in ipairs(target.fixture and {} or SET_BY_SERVER) do
    meta[name] = nil
  end
  meta.uid = meta.uid or ("00000000-0000-4000-8000-%012d"):format(self.created)
  meta.creationTimestamp = meta.creationTimestamp or self.now()
  meta.generation = meta.generation or (kind.has_generation and 1 or nil)
  meta.managedFields = managers.record({ metadata = {} }, object, target.writer, kind.shape)
  self.store:put(kind.id, nil, object)
  return 201, object
end

---@private
---@param target ml.testing.Target
function Server:update(target, object)
  local kind, old = target.kind, existing(target)
  local version, uid = object.metadata.resourceVersion, object.metadata.uid
  if version and version ~= old.metadata.resourceVersion then
    refuse.with(
      409,
      "%s %q has been modified; apply your changes to the latest version",
      kind.name,
      target.name
    )
  end
  local status_only = target.writer.subresource == "status"
  if uid and uid ~= old.metadata.uid and (kind.built_in or not status_only) then
    refuse.with(422, "metadata.uid: Invalid value: %q: field is immutable", uid)
  end

  if status_only then
    local status = object.status
    object = copy(old)
    object.status = status
  elseif kind.has_status then
    object.status = copy(old.status)
  end
  local meta = object.metadata
  admission.admit(kind, object, target.type_error)
  for _, name in ipairs(SET_BY_SERVER) do
    meta[name] = old.metadata[name]
  end
  meta.resourceVersion = old.metadata.resourceVersion
  if meta.deletionTimestamp then
    check_no_new_finalizer(old, object)
  end
  if meta.generation and spec_differs(old, object) then
    meta.generation = meta.generation + 1
  end
  meta.managedFields = managers.record(old, object, target.writer, kind.shape)
  if not equal(old, object) then
    self.store:put(kind.id, old, object)
  end
  return 200, object
end

---@private
---@param target ml.testing.Target
function Server:apply(target, body)
  check_identity(target, body)
  if not target.query.fieldManager then
    refuse.with(422, "fieldManager: Required value: is required for apply patch")
  elseif body.metadata.managedFields then
    refuse.with(400, "metadata.managedFields must be nil")
  end
  local writer, meta = target.writer, body.metadata
  if writer.subresource then
    body = { status = body.status, metadata = { uid = meta.uid, resourceVersion = meta.resourceVersion } }
  elseif target.kind.has_status then
    body.status = nil
  end
  writer.applied, writer.force, target.type_error = body, target.query.force == "true", 500
  if target.live or writer.subresource then
    return self:update(target, managers.apply(existing(target), writer, target.kind.shape))
  elseif meta.uid and not target.fixture then
    refuse.with(
      409,
      "uid mismatch: the provided object specified UID %s, and no existing object was found",
      meta.uid
    )
  end
  return self:create(target, copy(body))
end

local METHODS = {}

function METHODS.GET(self, target)
  if target.name then
    return 200, existing(target)
  end
  local kind, query = target.kind, target.query
  local items = self.store:list(kind.id, {
    namespace = target.namespace,
    name = (query.fieldSelector or ""):match("^metadata%.name==?(.+)"),
    labels = query.labelSelector,
  })
  for i, item in ipairs(items) do
    items[i] = Server.as_version(kind, item)
  end
  local metadata = { resourceVersion = tostring(self.store.version) }
  return 200,
    { apiVersion = kind.api_version, kind = kind.name .. "List", metadata = metadata, items = items }
end

function METHODS.POST(self, target, request)
  local object = decode(request.body)
  check_identity(target, object)
  if object.metadata.resourceVersion then
    refuse.with(500, "resourceVersion should not be set on objects to be created")
  end
  return self:create(target, object)
end

function METHODS.PUT(self, target, request)
  local object = decode(request.body)
  check_identity(target, object)
  return self:update(target, object)
end

local PATCHES = {
  ["application/json-patch+json"] = json_patch,
  ["application/merge-patch+json"] = merge_patch,
  ["application/strategic-merge-patch+json"] = strategic_patch,
}

function METHODS.PATCH(self, target, request)
  if request.content_type == "application/apply-patch+yaml" then
    return self:apply(target, decode(request.body))
  end
  local patch = PATCHES[request.content_type]
  if not patch or (patch == strategic_patch and not target.kind.built_in) then
    refuse.with(415, "%s cannot be patched with %s", target.kind.name, tostring(request.content_type))
  end
  local object = patch(existing(target), decode(request.body), target.kind.shape)
  check_identity(target, object)
  target.type_error = 422
  return self:update(target, object)
end

function METHODS.DELETE(self, target, request)
  local options = (request.body or "") ~= "" and decode(request.body) or {}
  local meta = existing(target).metadata
  for name, wanted in pairs(options.preconditions or {}) do
    if meta[name] ~= wanted then
      refuse.with(409, "Precondition failed: %s is %s, not %s", name, tostring(meta[name]), tostring(wanted))
    end
  end
  local orphan = (options.propagationPolicy or target.query.propagationPolicy) == "Orphan"
  local held = self.store:delete(target.kind.id, target.live, orphan)
  local details = { name = meta.name, uid = meta.uid }
  return 200,
    held or { apiVersion = "v1", kind = "Status", metadata = {}, status = "Success", details = details }
end

---@private
---@param request ml.testing.Request
function Server:route(request)
  local kind = kinds.of(request.kind)
  local namespace = self:namespaced(kind) and request.namespace or nil
  local method = METHODS[request.method] or refuse.with(405, "the method is not allowed")
  if self:namespaced(kind) and not namespace and (request.name or request.method ~= "GET") then
    refuse.with(422, "a %s needs a namespace", kind.name)
  elseif request.subresource and not (request.subresource == "status" and kind.has_status) then
    refuse.with(404, "the server could not find the requested resource")
  end
  local query = parse_query(request.query)
  local live = request.name and self.store:get(kind.id, namespace, request.name)
  return method(self, {
    kind = kind,
    namespace = namespace,
    name = request.name,
    query = query,
    live = live and Server.as_version(kind, live),
    writer = {
      manager = query.fieldManager or "moonloop",
      subresource = request.subresource,
      time = self.now(),
    },
    fixture = request.fixture,
    type_error = 400,
  }, request)
end

---@param request ml.testing.Request
---@return integer status
---@return table answer shared with the store: encode it or copy it
function Server:request(request)
  local ok, status, answer = pcall(self.route, self, request)
  if ok then
    return status, answer
  end
  local raised = status --[[@as any]]
  if type(raised) ~= "table" then
    error(raised, 0)
  end
  return raised.code, raised
end

return Server
