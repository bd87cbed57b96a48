-- Hands the keys that an endpoint enqueues on a standby to the leader, through a Lease that nobody holds.
local Watched = require("supervisor.webhooks.watched")
local json = require("moonloop.json")
local native = require("supervisor.native")
local tables = require("moonloop.internal.util.tables")
local worker = require("supervisor.configmap.worker")

---@class supervisor.Relay
---@field private supervisor supervisor.Supervisor
---@field private name string
---@field private board supervisor.Watched
---@field private changes supervisor.Mailbox
---@field private observer supervisor.Handle
---@field private unsent table<string, true> "CONTROLLER\nRECONCILER\nKEY"
local Relay = {}
Relay.__index = Relay

local ANNOTATION = "moonloop.dev/enqueued"
---Of the keys that wait. More than that wait only while nobody leads, and a new leader runs every key anyway.
local MAX_BYTES = 100000

---@param supervisor supervisor.Supervisor
---@param namespace string
---@param name string
---@return supervisor.Relay
function Relay.start(supervisor, namespace, name)
  local changes, engine = native.mailbox(), supervisor.engine
  local place = { kind = "coordination.k8s.io/v1/Lease", namespace = namespace, name = name }
  local self = { supervisor = supervisor, name = name, changes = changes, unsent = {} }
  self.board, self.observer = Watched.new(engine, place, changes), engine:observe(changes)
  setmetatable(self, Relay)
  ---@async
  native.spawn(worker.run, changes, function()
    return supervisor.closed or self:step()
  end)
  return self
end

---@param controller string
---@param wakes { reconciler: string, key: string }[] already enqueued on this replica
function Relay:pass_on(controller, wakes)
  for _, wake in ipairs(self.supervisor:leads() and {} or wakes) do
    self.unsent[("%s\n%s\n%s"):format(controller, wake.reconciler, wake.key)] = true
    self.changes:put("")
  end
end

---@private
---@param entry string
function Relay:wake(entry)
  local controller, reconciler, key = entry:match("^([^\n]*)\n([^\n]*)\n(.*)$")
  local unit = self.supervisor.units[tables.index_of(self.supervisor.names, controller)]
  if unit then
    unit.controller:wake(reconciler, key)
  end
end

---@private
---@async
function Relay:step()
  if self.board:pending() or not (self.supervisor:leads() or next(self.unsent)) then
    return
  end
  local live = self.board:get()
  local object = live or { metadata = { name = self.name } }
  local annotations = object.metadata.annotations or {}
  local waiting, sending = json.decode(annotations[ANNOTATION] or ""), self.unsent
  waiting = json.type(waiting) == "object" and waiting or {}
  for entry in pairs(sending) do
    waiting[entry] = true
  end
  if not next(waiting) then
    return
  end
  local text, leads = json.encode(waiting), self.supervisor:leads()
  annotations[ANNOTATION] = not leads and (#text <= MAX_BYTES and text or annotations[ANNOTATION]) or nil
  object.metadata.annotations = annotations
  -- Taken out first, since the same key may be enqueued again meanwhile.
  self.unsent = {}
  local ok, written = pcall(self.board.send, self.board, live and "PUT" or "POST", object)
  -- Only now: until the Lease is cleared, a standby that enqueues the same key again changes nothing in it.
  for entry in pairs(leads and waiting or {}) do
    self:wake(entry)
  end
  for entry in pairs(ok and written and {} or sending) do
    self.unsent[entry] = true
  end
  if not ok then
    error(written, 0)
  end
end

return Relay
