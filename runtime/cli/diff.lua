-- moonloop diff: rehearses scripts on every object, and prints what they would write.
local changes = require("host.changes")
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local flags = require("cli.flags")
local native = require("host.native")
local objects = require("host.configmap.objects")
local setups = require("host.setup")
local sources = require("host.sources")
local stages = require("host.stage")
local tables = require("moonloop.internal.tables")

local VERBS = { "create", "update", "delete", "call" }
local COLOURS =
  { ["+"] = "32", ["-"] = "31", create = "1;32", update = "1;33", delete = "1;31", call = "1;36" }

---@class cli.Differences
---@field colour boolean
---@field counts table<string, integer> by verb
---@field failures integer
---@field cut_short integer passes that could not go on without the reply to a call

---@param choice string
---@return boolean
local function wants_colour(choice)
  local able = native.isatty(1) and (os.getenv("NO_COLOR") or "") == "" and os.getenv("TERM") ~= "dumb"
  return choice == "always" or choice == "auto" and able
end

---@param found cli.Differences
---@param change host.Change
---@param report host.Report
local function show(found, change, report)
  local function put(style, text)
    -- What is in the cluster must not steer the terminal.
    text = text:gsub("[%z\1-\8\11-\31\127]", "?")
    io.stdout:write(found.colour and style and ("\27[%sm%s\27[0m"):format(style, text) or text, "\n")
  end
  found.counts[change.verb] = (found.counts[change.verb] or 0) + 1
  local cause = ("%s: %s"):format(report.controller, stages.subject(report))
  put(COLOURS[change.verb], ("%s %s  (%s)"):format(change.verb, change.target, cause))
  for _, line in ipairs(change.lines) do
    put(COLOURS[line:sub(1, 1)], line)
  end
  io.stdout:write("\n")
end

---@async
---@param found cli.Differences
---@param stage host.Stage
local function play(found, stage)
  for _, reconciler in ipairs(stage:reconcilers()) do
    local keys, reports = stage.controller:sample(reconciler.name), {}
    table.sort(keys)
    stage:run(reconciler.name, keys, function(report)
      found.cut_short = found.cut_short + (report.outcome == "inconclusive" and 1 or 0)
      reports[report.key] = (report.notes[1] or report.error) and report or nil
    end)
    for _, report in tables.sorted_pairs(reports) do
      for _, change in ipairs(changes.of(report)) do
        show(found, change, report)
      end
      if report.error then
        found.failures = found.failures + 1
        io.stderr:write(("%s fails on %s: "):format(report.controller, stages.subject(report)))
        io.stderr:write(native.redact(report.error), "\n")
      end
    end
  end
end

---@param found cli.Differences
local function sum_up(found)
  local parts = {}
  for _, verb in ipairs(VERBS) do
    parts[#parts + 1] = found.counts[verb] and ("%d to %s"):format(found.counts[verb], verb)
  end
  if found.cut_short > 0 then
    io.stdout:write(
      ("Passes that needed the reply to a call, and may do more: %d.\n"):format(found.cut_short)
    )
  end
  if parts[1] or found.failures == 0 then
    io.stdout:write(parts[1] and table.concat(parts, ", ") or "No changes", ".\n")
  end
end

---@async
---@param engine host.Engine
---@param place { namespace: string, name: string }
---@return host.Overlay
local function configmap_overlay(engine, place)
  local maps = objects.new(engine, place)
  local edit = edits.read(failure.check(maps:get(""), "there is no ConfigMap " .. maps:show("")))
  return failure.check(edit.overlay, edit.error)
end

---@async
---@param options table
---@return integer
local function run(options)
  native.configure_log("warn", false)
  local setup, overlay = setups.from_flags(options), failure.check(sources.from_folder(options.scripts))
  local engine = failure.check(native.connect(options.kubeconfig, options.context))
  -- A push replaces the ConfigMap's scripts, so a folder is shown in their place.
  if options.scripts_configmap and not options.scripts then
    overlay = configmap_overlay(engine, options.scripts_configmap)
  end
  local names = options.controllers or sources.touched_controllers(overlay)
  if not names[1] then
    error(failure.usage("--controllers A,B is required, unless the scripts add or change a controller"))
  end
  setup:check_names(names, overlay)
  for _, name in ipairs(names) do
    setup:require(name, overlay):close()
  end

  ---@type cli.Differences
  local found = { colour = wants_colour(options.color), counts = {}, failures = 0, cut_short = 0 }
  for _, name in ipairs(names) do
    local stage = failure.check(stages.open({
      engine = engine,
      setup = setup,
      name = name,
      overlay = overlay,
      details = true,
      timeout = options.timeout,
      patience = options.timeout,
    }))
    play(found, stage)
    stage:close()
  end
  sum_up(found)
  failure.check(found.failures == 0, ("the diff is incomplete; failed passes: %d"):format(found.failures))
  return options.exit_code and next(found.counts) and 1 or 0
end

---@type cli.Command
return {
  summary = "show what scripts would change in the cluster",
  flags = {
    flags.common.controllers,
    flags.common.scripts,
    flags.common.configmap,
    flags.common.set,
    flags.common.config,
    flags.common.kubeconfig,
    flags.common.context,
    flags.common.namespace,
    { name = "exit-code", help = "exit with 1 if anything would change" },
    {
      name = "color",
      value = "WHEN",
      choices = { "auto", "always", "never" },
      default = "auto",
      help = "use colours",
    },
    {
      name = "timeout",
      value = "TIME",
      type = "duration",
      default = "1m",
      help = "how long to wait for a list, or a pass",
    },
  },
  run = run,
}
