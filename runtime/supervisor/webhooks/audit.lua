-- Shows live objects to a controller's webhooks and conversions, for a rehearsal and for `diff`.
local api = require("supervisor.api")
local calls = require("moonloop.internal.handlers.calls")
local configuration = require("supervisor.webhooks.configuration")
local handlers = require("supervisor.handlers")
local json = require("moonloop.json")
local resources = require("supervisor.rbac.resources")
local selector = require("moonloop.selector")
local tables = require("moonloop.internal.util.tables")
local url = require("moonloop.url")

local M = {}

local PAGE = 100
local USER = { username = "moonloop", groups = { "system:authenticated" } }

---One live object, and what may be done to it.
---@class supervisor.Case
---@field object ml.Object
---@field title string its kind and names
---@field namespace_labels? table<string, string>
---@field versions? string[] for a conversion, the other apiVersions that are served

---What some scripts make of a case.
---@class supervisor.Finding
---@field handler? ml.internal.Handler the one that it is about
---@field error? string
---@field overran? boolean
---@field denial? string
---@field operation? string
---@field changed? ml.Object by a mutator, or by a conversion there and back

---@alias supervisor.Examiner { ask: ml.internal.Ask, handlers: ml.internal.Handler[] }

---@class supervisor.AuditOptions
---@field engine supervisor.Engine
---@field handlers ml.internal.Handler[]
---@field spared string[] namespaces
---@field namespaces? string[] from --namespace
---@field visit async fun(case: supervisor.Case, nth: integer): boolean? true skips the rest of that list
---@field miss fun(problem: string, vital?: boolean) something could not be read; a vital right is lacking

---@async
---@param engine supervisor.Engine
---@param request table
---@return table? reply
---@return string? error nil for what does not exist
local function get(engine, request)
  request.method = "GET"
  local reply, err = api.send(engine, request)
  return reply, err and not err.absent and ("cannot read %s: %s"):format(request.kind, err.message) or nil
end

---A page at a time, until `visit` gives true.
---@async
---@param options supervisor.AuditOptions
---@param request { kind: ml.Kind, namespace?: string }
---@param labels string
---@param visit async fun(object: ml.Object): boolean?
local function each_object(options, request, labels, visit)
  local token = ""
  repeat
    local query = ("limit=%d&labelSelector=%s&continue=%s"):format(
      PAGE,
      url.escape(labels),
      url.escape(token)
    )
    local page, err =
      get(options.engine, { kind = request.kind, namespace = request.namespace, query = query })
    if not page then
      return err and options.miss(err)
    end
    for _, object in ipairs(json.is_array(page.items) and page.items or {}) do
      object.apiVersion, object.kind = request.kind:match("^(.*)/(.*)$")
      object.metadata.managedFields = nil
      if visit(object) then
        return
      end
    end
    token = page.metadata.continue or ""
  until token == ""
end

---@async
---@param options supervisor.AuditOptions
---@param handler ml.internal.Handler
---@return supervisor.Resource
local function resource_of(options, handler)
  local found = resources.of({ handler })
  resources.confirm(found, function()
    return options.engine
  end)
  return found[handler.kind]
end

---@async
---@param options supervisor.AuditOptions
---@param handler ml.internal.Handler
---@param kind ml.Kind
---@param labels string
---@param make_case fun(object: ml.Object): table? the rest of its case; nil passes it over
local function visit_all(options, handler, kind, labels, make_case)
  local places = not resource_of(options, handler).cluster_wide and options.namespaces or { false }
  local count = 0
  for _, namespace in ipairs(places) do
    ---@async
    each_object(options, { kind = kind, namespace = namespace or nil }, labels, function(object)
      local case, meta = make_case(object), object.metadata
      if case then
        count = count + 1
        case.object = object
        case.title = ("%s %s%s"):format(kind, meta.namespace and meta.namespace .. "/" or "", meta.name)
        return options.visit(case, count)
      end
    end)
  end
end

---@async
---@param options supervisor.AuditOptions
---@param handler ml.internal.Handler
local function visit_stored(options, handler)
  local resource = resource_of(options, handler)
  local name = resource.plural .. "." .. resource.group
  local crd, err = get(options.engine, { kind = configuration.CRD, name = name })
  if not crd then
    return err and options.miss(err, true)
  end
  local stored, others = nil, {}
  for _, version in ipairs(crd.spec.versions) do
    local api_version = resource.group .. "/" .. version.name
    stored = version.storage and api_version or stored
    others[#others + 1] = version.served and not version.storage and api_version or nil
  end
  visit_all(options, handler, stored .. "/" .. resource.name, "", function()
    return { versions = others }
  end)
end

---Visits each object that a webhook or a conversion covers.
---@async
---@param options supervisor.AuditOptions
function M.each_case(options)
  local seen, homes = {}, nil
  for _, handler in ipairs(options.handlers) do
    if not homes and handlers.selects_namespaces(handler) then
      homes = {}
      each_object(options, { kind = "v1/Namespace" }, "", function(namespace)
        homes[namespace.metadata.name] = namespace.metadata.labels
      end)
    end
  end
  for _, handler in ipairs(options.handlers) do
    local function make_case(object)
      local meta = object.metadata
      local home = meta.namespace or object.kind == "Namespace" and meta.name
      local labels = meta.namespace and ((homes or {})[home] or { ["kubernetes.io/metadata.name"] = home })
      local write = { operation = handler.operations[1], object = object, namespace_labels = labels }
      if
        not (seen[handler.kind .. meta.uid] or tables.index_of(options.spared, home))
        and calls.matches(handler, write)
      then
        seen[handler.kind .. meta.uid] = true
        return { namespace_labels = labels }
      end
    end
    if handler.type == "convert" then
      visit_stored(options, handler)
    else
      visit_all(
        options,
        handler,
        handler.kind,
        selector.format({ matchExpressions = handler.labels }),
        make_case
      )
    end
  end
end

---@param handler ml.internal.Handler
---@param record supervisor.Record?
---@return supervisor.Finding
local function failed(handler, record)
  record = assert(record)
  return { handler = handler, error = record.error or "it waited without end", overran = record.overran }
end

---@param examiner supervisor.Examiner
---@param handler ml.internal.Handler
---@param case supervisor.Case
---@return supervisor.Finding
local function round_trips(examiner, handler, case)
  local finding = {}
  for _, version in ipairs(case.versions) do
    local converted, record = calls.convert(examiner.ask, handler, case.object, version)
    if converted then
      converted, record = calls.convert(examiner.ask, handler, converted, case.object.apiVersion)
    end
    if not converted then
      return failed(handler, record)
    elseif not tables.equal(converted, case.object) then
      finding = { handler = handler, changed = converted, operation = "a round trip through " .. version }
    end
  end
  return finding
end

---The worst that would come of creating the object as it is, of saving it unchanged, and of deleting it.
---@param examiner supervisor.Examiner
---@param case supervisor.Case
---@return supervisor.Finding
function M.examine(examiner, case)
  local object, finding = case.object, {}
  for _, handler in ipairs(case.versions and examiner.handlers or {}) do
    if
      handler.type == "convert"
      and handler.name == object.kind:lower() .. "." .. object.apiVersion:match("^[^/]*")
    then
      return round_trips(examiner, handler, case)
    end
  end
  for _, operation in ipairs(case.versions and {} or { "CREATE", "UPDATE", "DELETE" }) do
    local write = {
      operation = operation,
      object = operation ~= "DELETE" and object or nil,
      old = operation ~= "CREATE" and object or nil,
      user = USER,
      namespace_labels = case.namespace_labels,
    }
    local result, stopped = calls.admit(examiner.ask, examiner.handlers, "mutate", write)
    if not stopped then
      calls.admit(examiner.ask, examiner.handlers, "validate", write, result)
    end
    if result.failure then
      return failed(result.failure.handler, result.failure.record)
    elseif result.denial and not finding.denial then
      finding = { handler = result.denial.handler, denial = result.denial.message, operation = operation }
    elseif result.mutators[1] and not finding.handler then
      finding = { handler = result.mutators[1], changed = result.object, operation = operation }
    end
  end
  return finding
end

return M
