-- moonloop run
local dry_run = require("host.dry_run")
local explainer = require("host.explainer")
local failure = require("host.failure")
local flags = require("cli.flags")
local folders = require("host.folder")
local layers = require("host.layers")
local leadership = require("host.leadership")
local log = require("host.log")
local native = require("host.native")
local setups = require("host.setup")
local supervisors = require("host.supervisor")

local FLUSH = 2

---@class cli.Run
---@field options table
---@field supervisor host.Supervisor
---@field replica? host.Replica with --scripts-configmap
---@field news host.Mailbox signals, the election, and "failed"
---@field handles host.Handle[]
---@field failure? any why it could not start

---A task of its own, since it may wait for the API server, and a signal must not.
---@async
---@param self cli.Run
---@param stack host.Layers
local function start(self, stack)
  if self.replica then
    self.replica:start()
  else
    stack:start()
  end
  -- Nothing has waited since the start, so no pass has run yet.
  if self.options.leader_elect and not self.options.dry_run then
    table.insert(self.handles, leadership.campaign(self.supervisor.engine, self.options, self.news))
  end
  native.set_health("ready", "start", nil)
  native.spawn(stack.follow_folder, stack)
  native.spawn(explainer.serve, self.supervisor)
end

---@async
---@param self cli.Run
local function wind_down(self)
  self.supervisor:stop()
  local deadline, left = native.monotonic() + FLUSH, self.replica == nil
  if self.replica then
    ---@async
    native.spawn(function()
      self.replica:leave()
      left = true
    end)
  end
  while (not left or self.supervisor.engine:unsent_events() > 0) and native.monotonic() < deadline do
    native.sleep(0.01)
  end
  self.news:put("stopped")
end

---@async
---@param self cli.Run
local function take_over(self)
  leadership.take_over(self.supervisor.engine)
  if self.replica then
    self.replica:wake()
  end
end

---@async
---@param self cli.Run
---@return string
local function next_news(self)
  local what = self.news:take()
  while what == "leader" do
    native.spawn(take_over, self)
    what = self.news:take()
  end
  return what --[[@as string]]
end

---@async
---@param self cli.Run
---@return integer
local function run_until_stopped(self)
  local what = next_news(self)
  if what == "failed" then
    return 1
  elseif what == "lost" then
    log.error("the Lease was lost, so another replica may be leading: exiting")
    return 1
  end
  log.info("stopping", { signal = what })
  native.spawn(wind_down, self)
  what = next_news(self)
  if what ~= "stopped" then
    log.warn("stopped without waiting for the passes under way", { cause = what })
  end
  return what == "stopped" and 0 or 1
end

---@async
---@param options table
---@return integer
local function run(options)
  native.configure_log(options.log_level, options.log_format == "json")
  local news = native.mailbox()
  local handles = { native.signal("SIGTERM", news), native.signal("SIGINT", news) }
  local setup = setups.from_flags(options)
  local folder = options.scripts and folders.open(options.scripts)
  if folder then
    failure.check(folder.contents.overlay, folder.contents.error)
  end
  local supervisor = supervisors.new({
    engine = failure.check(native.connect(options.kubeconfig, options.context)),
    setup = setup,
    names = options.controllers,
    dry_run = options.dry_run,
    max_deletes = options.max_reload_deletes,
    rehearsal_timeout = options.rehearsal_timeout,
    grace = options.grace_period,
    on_report = options.dry_run and dry_run.logger() or nil,
  })
  local stack = layers.new(supervisor, folder)
  ---@type cli.Run
  local self = { options = options, supervisor = supervisor, news = news, handles = handles }
  self.replica = options.scripts_configmap
    and require("host.configmap.replica").new(stack, options.scripts_configmap)
  native.set_health("ready", "start", "no scripts are running yet")
  if options.listen then
    local server, port = native.listen(options.listen)
    handles[#handles + 1] = failure.check(server, port)
    log.info("listening", { address = options.listen, port = port })
  end
  ---@async
  native.spawn(function()
    self.failure = select(2, xpcall(start, failure.trace, self, stack))
    if self.failure then
      news:put("failed")
    end
  end)

  local code = run_until_stopped(self)
  -- No pass may outlive the Lease.
  supervisor:close()
  for i = #handles, 1, -1 do
    handles[i]:close()
  end
  return self.failure and error(self.failure, 0) or code
end

---@type cli.Command
return {
  summary = "run controllers against a cluster",
  flags = {
    flags.required(flags.common.controllers),
    flags.common.scripts,
    flags.common.configmap,
    flags.common.set,
    flags.common.config,
    flags.common.kubeconfig,
    flags.common.context,
    flags.common.namespace,
    { name = "dry-run", help = "log what would be written, and write nothing" },
    { name = "listen", value = "HOST:PORT", help = "serve /healthz, /readyz and /metrics" },
    {
      name = "log-level",
      value = "LEVEL",
      choices = { "debug", "info", "warn", "error" },
      default = "info",
      help = "the least to log",
    },
    {
      name = "log-format",
      value = "FORMAT",
      choices = { "text", "json" },
      default = "text",
      help = "how to log",
    },
    {
      name = "max-reload-deletes",
      value = "N",
      type = "count",
      default = "5",
      help = "refuse an edit that would delete more things",
    },
    {
      name = "rehearsal-timeout",
      value = "TIME",
      type = "duration",
      default = "30s",
      help = "how long the rehearsal of an edit may take",
    },
    {
      name = "grace-period",
      value = "TIME",
      type = "duration",
      default = "20s",
      help = "how long a pass may hold up a reload or shutdown",
    },
    {
      name = "script-cpu",
      value = "TIME",
      type = "duration",
      default = "1s",
      help = "CPU time that a script may use between two waits; 0 is no limit",
    },
    {
      name = "script-memory",
      value = "SIZE",
      type = "size",
      default = "128Mi",
      help = "memory for each controller's scripts; 0 is no limit",
    },
    { name = "jit", help = "compile hot Lua, which --script-cpu then cannot stop" },
    unpack(leadership.FLAGS),
  },
  more_help = function(options)
    return require("cli.settings_help").describe(options)
  end,
  run = run,
}
