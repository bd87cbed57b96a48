-- All that a webhook needs besides its handler: a certificate that the API server trusts, its registration,
-- and a /readyz that says whether this replica can answer.
local Registrar = require("supervisor.webhooks.registrar")
local certificates = require("supervisor.webhooks.certificates")
local failure = require("supervisor.failure")
local log = require("supervisor.log")
local metrics = require("moonloop.metrics")
local native = require("supervisor.native")
local time = require("moonloop.time")
local worker = require("supervisor.configmap.worker")

---@class supervisor.WebhookSetup
---@field private webhooks supervisor.Webhooks
---@field private changes supervisor.Mailbox
---@field private observer supervisor.Handle
---@field private source supervisor.CertificateSource
---@field private registrar supervisor.Registrar
---@field private serving? supervisor.Credentials
---@field private newest? supervisor.Credentials
---@field private newest_at number when its CA came
---@field private trusted_at? number when that was first in every bundle
---@field private first? { conversions: ml.internal.Handler[], done: supervisor.Mailbox }
---@field private ready? boolean
local Setup = {}
Setup.__index = Setup

---For every API server to see a new bundle.
local SETTLE = 5
---For every replica to leave the previous CA. A mounted Secret takes a minute or two to change.
local OVERLAP = 600
local FIRST_PATIENCE, CRD_SETTLE = 10, 1

local expiry = metrics.gauge(
  "moonloop_webhook_certificate_expiry_timestamp_seconds",
  "When the certificate that the webhooks serve, or its CA, expires."
)

---Raises a failure if the folder holds no certificate.
---@param webhooks supervisor.Webhooks
---@param folder? string
---@return supervisor.WebhookSetup
function Setup.new(webhooks, folder)
  local engine, changes = webhooks.supervisor.engine, native.mailbox()
  local self = { webhooks = webhooks, changes = changes, observer = engine:observe(changes), newest_at = 0 }
  self.source = folder and certificates.from_folder(folder)
    or certificates.from_secret(engine, webhooks.site, changes)
  self.registrar = Registrar.new(engine, webhooks.site, changes)
  return (setmetatable(self, Setup))
end

---@private
---@param credentials supervisor.Credentials
function Setup:serve(credentials)
  local ok, err = self.webhooks.server:certify(credentials.chain, credentials.key)
  failure.check(ok, "cannot serve the webhooks' certificate: " .. tostring(err))
  self.serving = credentials
  expiry:set(certificates.expiry(credentials.chain), { certificate = "serving" })
  expiry:set(certificates.expiry(credentials.ca), { certificate = "ca" })
  log.info("serving a new certificate", { expires = time.format(certificates.expiry(credentials.chain)) })
end

---Takes up a certificate at once if it can do no harm.
---@private
---@async
---@return number? wait
function Setup:renew()
  local found, wait = self.source()
  if found and found.ca ~= (self.newest or {}).ca then
    self.newest_at, self.trusted_at = native.monotonic(), nil
  end
  self.newest = found or self.newest
  local serving = self.serving
  if found and found ~= serving then
    local expired = serving
      and math.min(certificates.expiry(serving.chain), certificates.expiry(serving.ca)) < time.now()
    if not serving or serving.ca == found.ca or expired then
      self:serve(found)
    end
  end
  return wait
end

---A new CA goes into the bundles, then into use, and at last the previous one goes out of them.
---@private
---@async
---@return number? wait
---@return string? obstacle why this replica cannot answer yet
function Setup:register()
  local webhooks, newest, serving = self.webhooks, self.newest, self.serving
  local first = self.first
  local handlers = webhooks:handlers() or first and first.conversions
  if not (newest and serving) then
    return nil, "there is no certificate yet"
  elseif not (handlers and self.registrar:follow(handlers)) then
    return nil, "starting"
  end
  local now, able, wait = native.monotonic(), webhooks:is_able()
  local trusted = self.registrar:trusts(newest.ca)
  self.trusted_at = trusted and (self.trusted_at or now) or nil
  if newest ~= serving and self.trusted_at and now >= self.trusted_at + SETTLE then
    serving = newest
    self:serve(newest)
  end
  local overlap = self.newest_at + OVERLAP - now
  wait = math.min(wait, newest ~= serving and 1 or math.huge, overlap > 0 and overlap or math.huge)
  local terms = { cas = newest.ca .. serving.ca, others = overlap > 0, only_conversions = not able }
  if first then
    local wrote = select(2, self.registrar:write(terms))
    self.first = nil
    first.done:put(wrote and "changed" or "")
  elseif webhooks.supervisor:leads() then
    terms.peers = webhooks.supervisor.peers
    wait = math.min(wait, (self.registrar:write(terms)))
  end
  return wait,
    not able and "its watches have yet to list"
      or not trusted and newest == serving and "the leader has yet to register this replica's CA"
      or nil
end

---Has these registered, leader or not, and waits for that if it does not take long.
---@async
---@param conversions ml.internal.Handler[]
function Setup:register_first(conversions)
  local done = native.mailbox()
  self.first = { conversions = conversions, done = done }
  self.changes:put("")
  if done:take(FIRST_PATIENCE) == "changed" then
    done:take(CRD_SETTLE)
  end
  self.first = nil
end

---Once ready it stays so: whatever fails later, the replicas that answer are worth more than none.
---@private
---@param obstacle string?
function Setup:show(obstacle)
  self.webhooks.problem = obstacle
  if not (self.ready or self.webhooks.draining) then
    self.ready = not obstacle
    native.set_health("ready", "webhooks", obstacle)
  end
end

---@async
function Setup:run()
  ---@async
  worker.run(self.changes, function()
    if self.webhooks.draining then
      return true
    end
    -- A source that has broken must not stop the rest.
    local renewed, first_wait = xpcall(self.renew, failure.trace, self)
    local registered, wait, obstacle = xpcall(self.register, failure.trace, self)
    local problem = not renewed and first_wait or not registered and wait
    self:show(problem and tostring(problem) or obstacle)
    if problem then
      error(failure.new(tostring(problem)))
    end
    wait = math.min(first_wait or math.huge, wait or math.huge)
    return false, wait < math.huge and wait or nil
  end)
  self.observer:close()
end

return Setup
