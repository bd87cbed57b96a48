-- The webhook server. Every replica runs one, which hands each review to its handler.
local Setup = require("supervisor.webhooks.setup")
local handlers = require("supervisor.handlers")
local json = require("moonloop.json")
local kinds = require("moonloop.internal.util.kinds")
local log = require("supervisor.log")
local metrics = require("moonloop.metrics")
local native = require("supervisor.native")
local servers = require("supervisor.server")
local tasks = require("supervisor.tasks")

---@alias supervisor.Route { unit: supervisor.Unit, script: supervisor.Script, handler: ml.internal.Handler }

---@class supervisor.Webhooks
---@field supervisor supervisor.Supervisor
---@field site supervisor.WebhookSite
---@field server supervisor.Server
---@field draining? boolean
---@field problem? string with the certificate or the registration
---@field private setup supervisor.WebhookSetup
---@field private prefix string of --webhook-url's path, which a proxy may or may not strip
---@field private retired table<string, supervisor.Route> by path
---@field private counted table<string, true> the paths that have their metrics
---@field private loaded_at? number
---@field private able? boolean
---@field private patient_until? number for an edit that brings an unknown path
local Webhooks = {}
Webhooks.__index = Webhooks

---Two objects of 3 MiB; and for a conversion, a whole list.
local MAX_REVIEW, MAX_CONVERSION = 7 * 2 ^ 20, 32 * 2 ^ 20
---The API server's defaults. It rounds what is left of its timeout up, so the answer must come early.
local TIMEOUT, LONGEST_TIMEOUT, EARLY = 10, 30, 0.9
---How long a handler outlives the edit that removed it, while its rule is taken out.
local RETIREMENT = 30
---How long a start waits for watches that neither list nor are refused.
local LIST_PATIENCE = 30
local EDIT_PATIENCE = 3
local JSON = { ["Content-Type"] = "application/json" }

local refusal = servers.refusal

local PREFIX = "controller_runtime_webhook_"
local latency =
  metrics.histogram(PREFIX .. "latency_seconds", "Histogram of the latency of processing admission requests")
local requests =
  metrics.counter(PREFIX .. "requests_total", "Total number of admission requests by HTTP status code.")
local in_flight =
  metrics.gauge(PREFIX .. "requests_in_flight", "Current number of admission requests being served.")
local panics = metrics.counter(PREFIX .. "panics_total", "Total number of webhook panics")

---Raises a failure if it cannot listen, or the folder holds no certificate.
---@param supervisor supervisor.Supervisor
---@param site supervisor.WebhookSite
---@param options table the parsed flags
---@return supervisor.Webhooks
function Webhooks.start(supervisor, site, options)
  local self = setmetatable({ supervisor = supervisor, site = site, retired = {}, counted = {} }, Webhooks)
  self.prefix = (site.url or ""):match("^https://[^/]*(.*)$") or ""
  self.setup = Setup.new(self, options.webhook_cert_dir)
  local server, port = servers.start({
    address = options.webhook_listen,
    tls = true,
    urgent = true,
    max_body = MAX_REVIEW,
    bulk_prefix = self.prefix .. "/convert/",
    max_bulk_body = MAX_CONVERSION,
  }, function(request) ---@async
    return self:respond(request)
  end)
  self.server = server
  panics:add(0)
  native.set_health("ready", "webhooks", "starting")
  native.narrow_readiness("webhooks")
  native.spawn(self.setup.run, self.setup)
  log.info("serving webhooks", { address = options.webhook_listen, port = port })
  return self
end

---Registers the scripts' conversions before their watches open, which would else list objects unconverted.
---@async
---@param scripts supervisor.Script[]
function Webhooks:prepare(scripts)
  local conversions = {}
  for _, script in ipairs(scripts) do
    for _, handler in ipairs(handlers.of(script, "convert")) do
      table.insert(conversions, handler)
    end
  end
  if conversions[1] then
    self.setup:register_first(conversions)
  end
end

---Those of the running scripts, or nil while there are none.
---@return ml.internal.Handler[]?
function Webhooks:handlers()
  local all = {}
  for _, unit in ipairs(self.supervisor.units) do
    for _, handler in ipairs(handlers.webhooks(unit.main.script)) do
      all[#all + 1] = handler
      if not self.counted[handler.path] then
        self.counted[handler.path] = true
        in_flight:add(0, { webhook = handler.path })
        requests:add(0, { webhook = handler.path, code = 200 })
        requests:add(0, { webhook = handler.path, code = 500 })
      end
    end
  end
  return self.supervisor.units[1] and all
end

---@return table<string, true>
function Webhooks:paths()
  local paths = {}
  for _, handler in ipairs(self:handlers() or {}) do
    paths[handler.path] = true
  end
  return paths
end

---Whether the caches that webhooks may read are as full as they will get. A kind that is converted here can
---be listed only once this replica is ready.
---@return boolean
---@return number wait the longest until that changes
function Webhooks:is_able()
  if self.able or not self.supervisor.units[1] then
    return self.able == true, math.huge
  end
  self.loaded_at = self.loaded_at or native.monotonic()
  local left, converted = self.loaded_at + LIST_PATIENCE - native.monotonic(), {}
  for _, handler in ipairs(assert(self:handlers())) do
    converted[handler.name] = handler.type == "convert" or nil
  end
  for _, unit in ipairs(left > 0 and self.supervisor.units or {}) do
    local script = unit.main.script
    for _, watch in ipairs(handlers.of(script, "mutate", "validate")[1] and script.handle:watches() or {}) do
      local group, _, kind = kinds.split(watch.kind)
      local refused = watch.trouble and watch.status >= 400 and watch.status <= 404
      if not (watch.listed or refused or converted[kind:lower() .. "." .. group]) then
        return false, left
      end
    end
  end
  self.able = true
  return true, math.huge
end

---Keeps scripts that are being replaced for the paths that their successors lack.
---@param unit supervisor.Unit
---@param old supervisor.Script
function Webhooks:retire(unit, old)
  for _, handler in ipairs(handlers.webhooks(old)) do
    if not handlers.at(unit.main.script, handler.path) then
      local route = { unit = unit, script = old:hold(), handler = handler }
      self.retired[handler.path] = route
      ---@async
      native.spawn(function()
        tasks.sleep(RETIREMENT)
        self.retired[handler.path] = self.retired[handler.path] ~= route and self.retired[handler.path] or nil
        old:close()
      end)
    end
  end
end

---@private
---@param path string
---@return supervisor.Route?
function Webhooks:route(path)
  for _, unit in ipairs(self.supervisor.units) do
    local handler = handlers.at(unit.main.script, path)
    if handler then
      return { unit = unit, script = unit.main.script, handler = handler }
    end
  end
  return self.retired[path]
end

---Whether a webhook of one of the controllers could have this path.
---@private
---@param path string
---@return boolean
function Webhooks:is_ours(path)
  local type, controller = path:match("^/(%l+)/([^/]+)/[%l%d-]+$")
  for _, name in ipairs((type == "mutate" or type == "validate") and self.supervisor.names or {}) do
    if name:lower():gsub("[._]", "-") == controller then
      return true
    end
  end
  return false
end

---Replicas that read their scripts from a folder differ for a while, as in a rolling update. A webhook that
---only the leader has is not in force here, which is no reason to fail a write.
---@private
---@param path string
---@param body string
---@return supervisor.HttpReply
function Webhooks:answer_stray(path, body)
  local review = self:is_ours(path) and json.decode(body)
  local uid = type(review) == "table" and type(review.request) == "table" and review.request.uid
  if type(uid) ~= "string" then
    return refusal(404, "the scripts have no such webhook")
  end
  log.warn(
    "allowed a write unchecked, since this replica's scripts lack a registered webhook",
    { path = path }
  )
  local response = { uid = uid, allowed = true }
  return {
    headers = JSON,
    body = json.encode({ apiVersion = review.apiVersion, kind = review.kind, response = response }),
  }
end

---The edit that brings a path may be on its way. Only the first requests for it wait to see.
---@private
---@async
---@param path string
---@param timeout number
---@return supervisor.Route?
function Webhooks:await_route(path, timeout)
  local now = native.monotonic()
  if not self.patient_until or self.patient_until + RETIREMENT < now then
    self.patient_until = now + EDIT_PATIENCE
  end
  return tasks.await(self.supervisor.engine, function()
    return self:route(path)
  end, math.min(timeout, self.patient_until - now))
end

---@private
---@async
---@param route supervisor.Route
---@param body string
---@param timeout number
---@return supervisor.HttpReply
function Webhooks:review(route, body, timeout)
  local unit, handler = route.unit, route.handler
  local reply, record = handlers.asker(unit.controller, route.script, timeout)(handler, body)
  if reply then
    return reply ~= "" and { headers = JSON, body = reply } or refusal(400, "the body is not a review")
  end
  record = assert(record)
  panics:inc()
  if record.unlogged then
    log.error("a handler failed", { controller = unit.name, reconciler = handler.id, error = record.error })
  end
  ---@async
  native.spawn(function()
    local slot = unit.main
    if slot.probation and slot.script == route.script and not self.supervisor.stopping then
      require("supervisor.probation.reviews")(slot.probation, handler, body, record)
    end
  end)
  return refusal(500, native.redact(record.error or "the handler gave no answer"))
end

---@package
---@async
---@param request supervisor.HttpRequest
---@return supervisor.HttpReply
function Webhooks:respond(request)
  local started, path = native.monotonic(), request.path
  path = path:sub(1, #self.prefix) == self.prefix and path:sub(#self.prefix + 1) or path
  local timeout = tonumber((request.query.timeout or ""):match("^(%d+)s$")) or TIMEOUT
  timeout = math.max(1, math.min(timeout, LONGEST_TIMEOUT)) * EARLY
  if request.method ~= "POST" then
    return { status = 405, headers = { Allow = "POST" } }
  elseif not self.able then
    local converts = path:find("^/convert/")
    local able = tasks.await(self.supervisor.engine, function()
      return converts and self.supervisor.units[1] or self:is_able()
    end, timeout)
    if not able then
      return refusal(503, "moonloop is starting")
    end
  end
  local route = self:route(path) or self:is_ours(path) and self:await_route(path, timeout / 2)
  if not route then
    return self:answer_stray(path, request.body)
  end
  local labels = { webhook = path }
  in_flight:add(1, labels)
  local reply = self:review(route, request.body, started + timeout - native.monotonic())
  in_flight:add(-1, labels)
  latency:observe(native.monotonic() - started, labels)
  labels.code = reply.status or 200
  requests:inc(labels)
  return reply
end

---Takes this replica out of the Service.
function Webhooks:drain()
  self.draining = true
  native.set_health("ready", "webhooks", "moonloop is stopping")
end

return Webhooks
