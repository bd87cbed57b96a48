-- Everything outside the controller under test, which outlives its restarts: the API server, other services
-- and the time. It answers the controller's calls, and keeps the record of them.
local Faults = require("moonloop.testing.faults")
local Server = require("moonloop.testing.server")
local json = require("moonloop.json")
local refuse = require("moonloop.testing.server.refuse")
local time = require("moonloop.time")

---@class ml.testing.ApiRequest
---@field verb "get"|"list"|"create"|"apply"|"patch"|"delete"
---@field method string
---@field kind ml.Kind
---@field namespace? string
---@field name? string
---@field subresource? string
---@field body? any decoded
---@field status integer of the answer; 0 if there was none

---@class ml.testing.Event
---@field type "Normal"|"Warning"
---@field reason string
---@field message string
---@field kind ml.Kind
---@field namespace? string
---@field name string

---@class ml.testing.LogRecord
---@field level "debug"|"info"|"warn"|"error"
---@field message string
---@field fields table

---@class ml.testing.Pass
---@field reconciler string
---@field object? string NAMESPACE/NAME, or the name alone if it is cluster-wide
---@field time number when it ended

---@class ml.testing.Error: ml.testing.Pass
---@field message string

---What the controller has done, oldest first. A spec may set any of these lists to {} to start afresh.
---@class ml.testing.Record
---@field writes ml.testing.ApiRequest[] refused ones too
---@field fetches ml.testing.ApiRequest[] reads that went to the server
---@field events ml.testing.Event[]
---@field requests ml.testing.HttpRequest[]
---@field probes ml.testing.HttpRequest[]
---@field logs ml.testing.LogRecord[]
---@field passes ml.testing.Pass[]
---@field errors ml.testing.Error[] of failed passes, expected or not

---@class ml.testing.World
---@field now number
---@field server ml.testing.Server
---@field faults ml.testing.Faults
---@field unserved table<ml.Kind, boolean>
---@field http? ml.testing.HttpHandler
---@field probe? ml.testing.HttpHandler
---@field trace? boolean print what the controller does
---@field private record ml.testing.Record
local World = {}
World.__index = World

---@param record table filled with the lists of ml.testing.Record
---@param now number
---@return ml.testing.World
function World.new(record, now)
  for list in ("writes fetches events requests probes logs passes errors"):gmatch("%S+") do
    record[list] = {}
  end
  local self = setmetatable({ record = record, now = now, faults = Faults.new(), unserved = {} }, World)
  self.server = Server.new(function()
    return time.format(self.now)
  end)
  return self
end

---@private
---@param list string
---@param entry table
function World:note(list, entry)
  table.insert(self.record[list], entry)
  if self.trace then
    io.stderr:write(time.format(self.now, { digits = 3 }), " ", list, " ", json.encode(entry), "\n")
  end
end

---@param call host.Call
---@return string
local function verb_of(call)
  if call.method == "GET" then
    return call.name and "get" or "list"
  elseif call.method == "POST" then
    return "create"
  end
  return call.content_type == "application/apply-patch+yaml" and "apply" or call.method:lower()
end

---@param call host.Call
---@return table reply as host.Simulation takes it
function World:request(call)
  local body = call.body and json.decode(call.body)
  local request = {
    verb = verb_of(call),
    method = call.method,
    kind = call.kind,
    namespace = call.namespace,
    name = call.name or (call.method == "POST" and body.metadata.name or nil),
    subresource = call.subresource,
    body = body,
  }
  local reply = self.faults:strike(request) --[[@as table?]]
  if reply then
    reply.body = json.encode(refuse.status(reply.status, reply.message, reply.reason))
  elseif self.unserved[call.kind] then
    reply = { status = 0, reason = "NotServed", message = "the server does not serve " .. call.kind }
  else
    local status, answer = self.server:request(call --[[@as ml.testing.Request]])
    reply = { status = status, body = json.encode(answer) }
  end
  request.status = reply.status
  self:note(call.method == "GET" and "fetches" or "writes", request)
  return reply
end

---@param exchange ml.testing.Exchange
---@param is_probe boolean?
function World:exchange(exchange, is_probe)
  local request, handler = exchange.request, is_probe and self.probe or self.http
  self:note(is_probe and "probes" or "requests", request)
  local fault = self.faults:strike(request)
  if fault then
    exchange:answer(
      fault.status ~= 0 and { status = fault.status, body = fault.message } or nil,
      fault --[[@as table]]
    )
  elseif not handler then
    exchange:answer(nil, ("nothing answers %s: give testing.start an `http` function"):format(request.url))
  else
    local response, err = handler(request, exchange)
    if response or not exchange.held then
      exchange:answer(response, err)
    end
  end
end

---@param call host.Call
function World:event(call)
  self:note("events", {
    type = call.event_type,
    reason = call.reason,
    message = call.message,
    kind = call.api_version .. "/" .. call.kind,
    namespace = call.namespace,
    name = call.name,
  })
end

---@param report host.Report
function World:report(report)
  for _, note in ipairs(report.notes) do
    if note.type == "log" then
      self:note("logs", { level = note.level, message = note.message, fields = note.fields })
      -- Only `print` names no reconciler.
      if not (note.fields.reconciler or self.trace) then
        print(note.message)
      end
    end
  end
  local reconciler, object = report.reconciler, report.object
  -- The runtime's own reconcilers have names that start with a colon.
  if not reconciler:find("^:") then
    self:note("passes", { reconciler = reconciler, object = object, time = self.now })
  end
  if report.error and not report.error:find("NotLeader: ", 1, true) then
    local failed = { reconciler = reconciler, object = object, time = self.now, message = report.error }
    self:note("errors", failed)
    self.faults:judge(failed)
  end
end

---The latest writes, for a message.
---@return string
function World:describe_activity()
  local lines, writes, passes = {}, self.record.writes, self.record.passes
  for i = math.max(1, #writes - 3), #writes do
    local write = writes[i]
    local body = json.encode(write.body):sub(1, 200)
    lines[#lines + 1] = ("  %s %s %s %s"):format(write.verb, write.kind, write.name, body)
  end
  for i = math.max(1, #passes - 3), #passes do
    lines[#lines + 1] = ("  pass of %s %s"):format(passes[i].reconciler, passes[i].object or "")
  end
  return table.concat(lines, "\n")
end

return World
