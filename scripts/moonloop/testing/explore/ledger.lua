-- The account of one world during one run: its objects, and who changed what.
local Lists = require("moonloop.testing.lists")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local kinds = require("moonloop.testing.server.kinds")
local session = require("moonloop.testing.session")
local state = require("moonloop.testing.explore.state")
local tables = require("moonloop.internal.util.tables")

---One change to one object.
---@class ml.explore.Change
---@field subject string
---@field kind string its id
---@field old? table
---@field new? table
---@field request? ml.explore.Request nil for the spec's own

---One request of the controller's, to the API server or over HTTP.
---@class ml.explore.Request
---@field call supervisor.Call
---@field what string in words
---@field line? string FILE:LINE
---@field actor string the reconciler and key
---@field owner? string the subject that it was reconciling
---@field parting? boolean that was being deleted, or had gone
---@field writes boolean by its method
---@field changes ml.explore.Change[]
---@field before? ml.explore.State what was observed, if an HTTP call changed that
---@field after? ml.explore.State
---@field changed? boolean it is known to have had an effect, or none; nil if nobody observes
---@field response? ml.testing.HttpResponse
---@field status? integer of an HTTP answer; 0 for none

---@class ml.explore.Ledger
---@field objects table<string, table> by subject
---@field changes ml.explore.Change[]
---@field requests ml.explore.Request[] those that were served
---@field makers table<string, ml.explore.Request> what created each subject, unless the spec did
---@field remote table<string, true> the subjects that are in another cluster
---@field failing table<string, string> the error of each actor whose last pass will be retried
---@field slips string[] errors such as indexing nil
---@field gave_up? boolean a pass ended with a terminal error
---@field private world ml.testing.World
---@field private uids table<string, string> the subject that has or had each
---@field private incarnations table<string, integer>
---@field private serving? ml.explore.Request
local Ledger = {}
Ledger.__index = Ledger

local COUNTED_UID = "^00000000%-0000%-4000%-8000%-"

---@param kind string its id
---@param namespace? string
---@param name string
---@param cluster? string
---@return string
local function subject_of(kind, namespace, name, cluster)
  local place = cluster and name .. "@" .. cluster or name
  return ("%s %s%s"):format(kind, namespace and namespace ~= "" and namespace .. "/" or "", place)
end

---@param kind ml.Kind
---@param key string "NAMESPACE NAME"
---@return string
function Ledger.subject(kind, key)
  return subject_of(kinds.of(kind).id, key:match("^(%S*) (.*)$"))
end

---@param world ml.testing.World before it has any object
---@return ml.explore.Ledger
function Ledger.new(world)
  local self = setmetatable({ world = world, objects = {}, changes = {}, requests = {} }, Ledger)
  self.makers, self.failing, self.slips, self.uids, self.incarnations = {}, {}, {}, {}, {}
  local function follow(cluster, server)
    server.store.on_change = function(kind, old, new)
      self:note(kind, old, new, cluster)
    end
  end
  follow(nil, world.server)
  self.remote, world.on_remote = {}, follow
  world.lists.on_pass = function(record)
    self:passed(record)
  end
  return self
end

---A uid follows from the name and incarnation, so that it is the same whatever was created before it.
---@package
---@param kind string
---@param old? table
---@param new? table
---@param cluster? string
function Ledger:note(kind, old, new, cluster)
  local meta = assert(new or old).metadata
  local subject = subject_of(kind, meta.namespace, meta.name, cluster)
  self.remote[subject] = cluster and true
  if not old then
    self.incarnations[subject] = (self.incarnations[subject] or 0) + 1
    if meta.uid:find(COUNTED_UID) then
      local digits = hash.md5(subject .. " " .. self.incarnations[subject])
      meta.uid = digits:gsub("^(........)(....)(....)(....)", "%1-%2-%3-%4-")
    end
    self.uids[meta.uid], self.makers[subject] = subject, self.serving
  end
  local change = { subject = subject, kind = kind, old = old, new = new, request = self.serving }
  self.objects[subject] = new
  table.insert(self.changes, change)
  if self.serving then
    table.insert(self.serving.changes, change)
  end
end

---@package
---@param record supervisor.Record
function Ledger:passed(record)
  self.failing[record.reconciler .. " " .. record.key] = record.outcome == "error" and record.error or nil
  self.gave_up = self.gave_up or record.outcome == "terminal"
  if record.error and (record.overran or self.world.faults.is_slip(record.error)) then
    table.insert(self.slips, record.error)
  end
end

---@param call supervisor.Call
---@return string
local function describe(call)
  if call.type == "http" then
    local action = (call.body or ""):match("%f[%w]Action=(%w+)")
    return ("%s %s%s"):format(call.method, call.url:match("^[^?]*"), action and " " .. action or "")
  end
  local meta = call.method == "POST" and json.decode(call.body).metadata or {}
  local name = call.name or meta.name or meta.generateName
  local applies = call.content_type == "application/apply-patch+yaml"
  local verb = Lists.verb(call.method, name, applies)
  local part = call.subresource and ("the %s of "):format(call.subresource) or ""
  local subject = subject_of(kinds.of(call.kind).id, call.namespace, name or "*", call.cluster)
  return ("%s %s%s"):format(verb, part, subject)
end

---A line of the controller's own says more than one of a library that it called.
---@param call supervisor.Call
---@return string?
function Ledger.line_of(call)
  local lines = call.origin.lines or ""
  for line in lines:gmatch("[^\n]+") do
    if not line:find("%f[^/%z]lib/") and not line:find("%f[^/%z]vendor/") then
      return line
    end
  end
  return lines:match("[^\n]+")
end

---@param message string of an error
---@return string? line FILE:LINE
function Ledger.line_in(message)
  return message:match("^([^\n]-%.lua:%d+): ")
end

---@param process ml.testing.Process
---@param call supervisor.Call
---@return ml.explore.Request
function Ledger.request(process, call)
  local origin = assert(call.origin)
  local kind = process:kind_of(origin.reconciler)
  return {
    call = call,
    what = describe(call),
    line = Ledger.line_of(call),
    actor = origin.reconciler .. " " .. origin.key,
    owner = kind and origin.key ~= "" and Ledger.subject(kind, origin.key) or nil,
    writes = call.method ~= "GET" and call.method ~= "HEAD" and not call.readonly,
    changes = {},
  }
end

---@param uids? table<string, string>
---@return ml.explore.State?
function Ledger:observe(uids)
  local values = {}
  for i, observer in ipairs(self.world.observers) do
    local ok, value = session.inspect(observer)
    if not ok then
      error(value, 0)
    end
    values[i] = value
  end
  local count = #self.world.observers
  return count > 0 and state.add({}, state.OBSERVED, count == 1 and values[1] or values, uids) or nil
end

---Lets a request have its effect.
---@param process ml.testing.Process
---@param request ml.explore.Request
---@param recipient? ml.testing.Recipient
function Ledger:serve(process, request, recipient)
  local owner = self.objects[request.owner]
  request.parting = not owner or owner.metadata.deletionTimestamp ~= nil
  table.insert(self.requests, request)
  if request.call.type == "request" then
    self.serving = request
    process:serve(request.call, recipient)
    self.serving, request.changed = nil, request.changes[1] ~= nil
    return
  end
  local before = request.writes and self:observe()
  local exchange = assert(process:serve(request.call, recipient))
  local after = before and self:observe()
  request.response = exchange.response
  request.status = exchange.response and (exchange.response.status or 200) or exchange.held and 200 or 0
  if before and after then
    request.before, request.after, request.changed = before, after, not tables.equal(before, after)
  end
end

---@return ml.explore.State
function Ledger:state()
  local names = {}
  for uid, subject in pairs(self.uids) do
    local live = self.objects[subject]
    names[uid] = (live and live.metadata.uid == uid and "the uid of " or "a former uid of ") .. subject
  end
  local result = self:observe(names) or {}
  for subject, object in pairs(self.objects) do
    if object.kind ~= "Event" then
      state.add(result, subject, object, names)
    end
  end
  return result
end

---What one request changed, times included.
---@param request ml.explore.Request
---@return ml.explore.Difference[]
function Ledger.effect(request)
  local change = request.changes[1]
  if not change then
    return request.changed and state.differences(request.before, request.after) or {}
  elseif (change.new or change.old).kind == "Event" then
    return {}
  end
  return state.differences(
    state.add({}, change.subject, change.old),
    state.add({}, change.subject, change.new)
  )
end

return Ledger
