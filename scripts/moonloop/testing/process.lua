-- One run of moonloop on a simulated engine, from its start to its end.
local Exchange = require("moonloop.testing.exchange")
local Watches = require("moonloop.testing.watches")
local json = require("moonloop.json")
local session = require("moonloop.testing.session")

---@class ml.testing.Process
---@field engine host.Simulation
---@field watches ml.testing.Watches
---@field private world ml.testing.World
---@field private controller host.Controller
---@field private reports host.Mailbox
---@field private waiting? host.Script loaded, but its watches have not all listed
---@field private exchanges table<integer, ml.testing.Exchange> those that are held
---@field private budget integer passes and calls left before the controller counts as restless
---@field private wrote boolean in the later half of the budget
local Process = {}
Process.__index = Process

local GRACE = 20 -- as --grace-period is by default
local BUDGET, BUDGET_PER_OBJECT = 4000, 100
local TIMERS_PER_TURN = 25

---@param world ml.testing.World
---@param name string
---@return ml.testing.Process
function Process.new(world, name)
  local native = session.host().native
  local engine, reports = native.simulate(world.now), native.mailbox()
  return setmetatable({
    world = world,
    engine = engine,
    reports = reports,
    controller = engine:controller({ name = name, traced = true }, reports),
    watches = Watches.new(engine, world.server, world.unserved),
    exchanges = {},
  }, Process)
end

---Loads scripts, which take over once their watches have listed. Raises if they are refused.
---@param overlay host.Overlay
---@param input ml.internal.Input
function Process:load(overlay, input)
  local script, err = session.host().load({ engine = self.engine, overlay = overlay, input = input })
  if not script then
    error(err, 0)
  elseif self.waiting then
    self.waiting:close()
  end
  self.waiting = script:open()
end

---@private
---@param call host.Call
function Process:serve(call)
  if call.type == "request" and call.path then
    -- Only ctx:synced asks for a path.
    local behind = { status = 0, reason = "Behind", message = "the watches are paused" }
    self.engine:reply(call.id, self.watches.paused and behind or { status = 200, body = "ok" })
  elseif call.type == "request" then
    self.wrote = self.wrote or (call.method ~= "GET" and self.budget < BUDGET / 2)
    self.engine:reply(call.id, self.world:request(call))
  elseif call.type == "http" then
    local exchange = Exchange.new(self.engine, call)
    self.world:exchange(exchange, call.probe)
    self.exchanges[call.id] = exchange.open and exchange or nil
  elseif call.type == "event" then
    self.world:event(call)
  elseif call.type == "watch" then
    self.watches:add(call)
  else
    self.watches:remove(call.id)
    if self.exchanges[call.id] then
      self.exchanges[call.id].open = false
    end
  end
end

---@private
function Process:spend()
  self.budget = self.budget - 1
  if self.budget < 0 then
    local what = self.wrote and "writing" or "running"
    local steps = self.world:describe_activity()
    error(("the controller never stops %s; its last steps were:\n%s"):format(what, steps), 0)
  end
end

---Does all that can be done without time passing.
---@private
function Process:work()
  local engine = self.engine
  repeat
    local busy = self.watches:deliver()
    if self.waiting and select(2, self.waiting:obstacle()) then
      self.controller:install(self.waiting.handle, GRACE)
      self.waiting:close()
      self.waiting = nil
    end
    -- The passes that were just answered go on before the watches show their writes.
    for _ = 1, 2 do
      local fired = engine:step(TIMERS_PER_TURN)
      busy = busy or fired > 0
      if fired == TIMERS_PER_TURN then
        self:spend()
      end
      for text in self.reports.poll, self.reports do
        self.world:report(json.decode(text))
        self:spend()
      end
      for call in engine.take, engine do
        self:serve(call)
        self:spend()
        busy = true
      end
    end
  until not busy
  if self.controller:counts().running == 0 then
    self.world.faults:rest()
  end
end

---@private
function Process:renew_budget()
  self.budget, self.wrote = BUDGET + BUDGET_PER_OBJECT * self.world.server.store.size, false
end

---@private
---@param seconds number
function Process:pass_time(seconds)
  self.engine:advance(seconds)
  self.world.now = self.engine:time()
end

---@private
---@param go_on fun(counts: table): boolean
function Process:run_while(go_on)
  self:renew_budget()
  self.watches:refresh()
  self:work()
  while go_on(self.controller:counts()) do
    self:pass_time(select(2, self.engine:time()))
    self:work()
  end
end

---Lets debounce delays and sleeps pass, but no other wait.
function Process:settle()
  self:run_while(function(counts)
    return counts.debouncing + self.engine:sleepers() > 0
  end)
end

---@param seconds number
function Process:advance(seconds)
  self.watches:refresh()
  while true do
    self:renew_budget()
    self:work()
    if seconds <= 0 then
      return
    end
    local wait = math.min(seconds, (select(2, self.engine:time())))
    self:pass_time(wait)
    seconds = seconds - wait
  end
end

---As on SIGTERM: passes finish, and then `stop` runs.
function Process:shut_down()
  local function running(counts)
    return counts.running > 0
  end
  self.controller:drain(GRACE)
  self:run_while(running)
  self.controller:enqueue(":stop")
  self:run_while(running)
end

function Process:close()
  for _, exchange in pairs(self.exchanges) do
    exchange.open = false
  end
  self.watches:close()
  if self.waiting then
    self.waiting:close()
  end
  self.controller:close()
  self.engine:close()
end

return Process
