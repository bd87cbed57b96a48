-- A command's dealings with the replicas: who is there, and what they say.
local failure = require("host.failure")
local native = require("host.native")
local objects = require("host.configmap.objects")
local records = require("host.configmap.records")
local roster = require("host.configmap.roster")
local tables = require("moonloop.internal.tables")

---@class host.Session
---@field maps host.ConfigMaps
---@field status host.Status as last read
---@field controllers? string[] only the replicas that run one of these matter
---@field alive table<string, true> the replicas that answered the roll call
---@field timeout number
---@field deadline number
local Session = {}
Session.__index = Session

local M = {}

---Long enough for a replica whose loop is held up by a runaway script.
local ROLL_CALL = 4

---@type cli.Flag
M.TIMEOUT_FLAG = {
  name = "timeout",
  value = "TIME",
  type = "duration",
  default = "2m",
  help = "how long to wait for the replicas",
}

---Raises a failure if the records cannot be read.
---@async
---@param options table the parsed flags
---@return host.Session
function M.open(options)
  native.configure_log("warn", false)
  local engine = failure.check(native.connect(options.kubeconfig, options.context))
  local self = setmetatable({
    maps = objects.new(engine, options.scripts_configmap),
    alive = {},
    timeout = options.timeout,
    deadline = native.monotonic() + options.timeout,
  }, Session)
  self:refresh()
  return self
end

---@async
function Session:refresh()
  local status, unusable = records.status(self.maps)
  failure.check(not unusable, unusable)
  self.status = status
end

---Reads the status until `done` is true.
---@async
---@param done async fun(): any
---@param seconds? number if that is sooner than --timeout
---@return boolean
function Session:await(done, seconds)
  local deadline, pause = math.min(self.deadline, native.monotonic() + (seconds or math.huge)), 0.005
  while not done() do
    if native.monotonic() > deadline then
      return false
    end
    native.sleep(pause)
    pause = math.min(pause * 1.3, 0.5)
    self:refresh()
  end
  return true
end

---Whether a group runs one of the controllers asked about.
---@param group string
---@return boolean
function Session:concerns(group)
  for name in group:gmatch("[^,]+") do
    if not self.controllers or tables.index_of(self.controllers, name) then
      return true
    end
  end
  return false
end

---Waits until every replica on record has answered, or is unlikely to.
---@async
---@param seconds? number how long to wait if none is on record
function Session:call_roll(seconds)
  if next(self.status.replicas) then
    seconds = ROLL_CALL
    self.status = records.update_status(self.maps, function(status)
      status.roll = roster.token()
    end)
  end
  local called = self.status.roll
  self:await(function()
    for _, member in pairs(self.status.replicas) do
      if not roster.answered(self.status, member) then
        return false
      end
    end
    return next(self.status.replicas)
  end, seconds or 0)
  for identity, member in pairs(self.status.replicas) do
    self.alive[identity] = member.roll == called or roster.answered(self.status, member) or nil
  end
end

---The replicas that answered the roll call or have come since, and have not left.
---@return table<string, host.Member>
function Session:living()
  local members = {}
  for identity, member in pairs(self.status.replicas) do
    local alive = self.alive[identity] or roster.answered(self.status, member)
    members[identity] = alive and self:concerns(member.group) and member or nil
  end
  return members
end

---How far the replicas that run scripts have got with an edit.
---@param edit host.Edit
---@param field "verdict"|"trial"
---@return string? refusal
---@return string? awaited who has yet to judge or run it
---@return boolean? forceable
function Session:progress(edit, field)
  local awaited
  for identity, member in tables.sorted_pairs(self:living()) do
    local verdict = (self.status.groups[member.group] or {})[field] or {}
    if verdict.edit ~= edit.id then
      awaited = (member.version or field == "verdict") and "the leader of " .. member.group or awaited
    elseif not verdict.accepted then
      return ("%s refused version %s: %s"):format(member.group, edit.version, verdict.error),
        nil,
        verdict.forceable
    elseif field == "verdict" and member.version ~= edit.version then
      if member.cannot_run == edit.version then
        return ("%s %s"):format(identity, member.problem)
      end
      awaited = awaited or identity
    end
  end
  return nil, awaited
end

---Waits until the replicas have all accepted an edit, or one has refused it.
---@async
---@param edit host.Edit
---@param field "verdict"|"trial"
---@return string? refusal
---@return string? silence who did not answer in time
---@return boolean? forceable
function Session:await_verdict(edit, field)
  self:await(function()
    local refusal, awaited = self:progress(edit, field)
    return refusal or not awaited
  end)
  local refusal, awaited, forceable = self:progress(edit, field)
  return refusal, awaited and ("no answer from %s within %g s"):format(awaited, self.timeout), forceable
end

return M
