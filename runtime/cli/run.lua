-- moonloop run
local explainer = require("host.explainer")
local failure = require("host.failure")
local flags = require("cli.flags")
local folders = require("host.folder")
local leadership = require("host.leadership")
local log = require("host.log")
local native = require("host.native")
local setups = require("host.setup")
local sources = require("host.sources")
local supervisors = require("host.supervisor")

local EVENT_FLUSH = 2

---@async
---@param supervisor host.Supervisor
---@param folder host.Folder
local function follow_folder(supervisor, folder)
  while true do
    local contents = folder:next()
    local version = contents.overlay and sources.version(contents.overlay)
    if not contents.overlay then
      supervisor:record({
        version = "",
        accepted = false,
        controllers = supervisor.names,
        error = contents.error,
      })
    elseif version ~= supervisor.version then
      local verdict = supervisor:reload(contents.overlay, { force = contents.accept == version })
      if verdict.forceable then
        log.info(("to run these scripts all the same: echo %s > %s/accept"):format(version, folder.path))
      end
    end
  end
end

---@async
---@param supervisor host.Supervisor
---@param news host.Mailbox
---@return integer
local function run_until_stopped(supervisor, news)
  local what = news:take()
  while what == "leader" do
    what = news:take()
  end
  if what == "lost" then
    log.error("the Lease was lost, so another replica may be leading: exiting")
    return 1
  end
  log.info("stopping", { signal = what })
  ---@async
  native.spawn(function()
    supervisor:stop()
    local deadline = native.monotonic() + EVENT_FLUSH
    while supervisor.engine:unsent_events() > 0 and native.monotonic() < deadline do
      native.sleep(0.01)
    end
    news:put("stopped")
  end)
  repeat
    what = news:take()
  until what ~= "leader"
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
  local overlay = folder and failure.check(folder.contents.overlay, folder.contents.error) or {}
  local engine = failure.check(native.connect(options.kubeconfig, options.context))
  local supervisor = supervisors.new({
    engine = engine,
    setup = setup,
    names = options.controllers,
    dry_run = options.dry_run,
    max_deletes = options.max_reload_deletes,
    grace = options.grace_period,
  })
  supervisor:start(overlay)
  native.spawn(explainer.serve, supervisor)
  if options.listen then
    native.set_health("ready", options.controllers[1], "starting")
    local server, port = native.listen(options.listen)
    handles[#handles + 1] = failure.check(server, port)
    log.info("listening", { address = options.listen, port = port })
  end
  if options.leader_elect and not options.dry_run then
    handles[#handles + 1] = leadership.campaign(engine, options, news)
  end
  if folder then
    native.spawn(follow_folder, supervisor, folder)
  end

  local code = run_until_stopped(supervisor, news)
  -- No pass may outlive the Lease.
  supervisor:close()
  for i = #handles, 1, -1 do
    handles[i]:close()
  end
  return code
end

---@type cli.Command
return {
  summary = "run controllers against a cluster",
  flags = {
    flags.required(flags.common.controllers),
    flags.common.scripts,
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
