-- Answers `moonloop explain` from the controllers' histories.
local log = require("host.log")
local native = require("host.native")
local time = require("moonloop.time")

local M = {}

---Each running process listens on this, then its user's id, a slash and a random suffix.
M.SOCKET_PREFIX = "moonloop/explain/"

local LABELS = { c = "woken by", r = "read", w = "wrote", s = "skipped", e = "error" }
local MAX_RELATED = 8

---@class host.Trace
---@field reconciler string
---@field key string
---@field record string as controller.h describes it

---Whether a user's word names the kind: "Service", "services", "v1/Service", "ingress.networking".
---@param word string
---@param kind ml.Kind
---@return boolean
local function names_kind(word, kind)
  word, kind = word:lower(), kind:lower()
  local name = kind:match("[^/]*$")
  local stem, group = word:match("^([^./]+)%.?([^/]*)$")
  local plural = stem == name .. "s" or stem == name .. "es" or stem == name:gsub("y$", "ies")
  return word == kind or (stem == name or plural) and kind:sub(1, #group) == group
end

---@param seconds number
---@return string
local function span(seconds)
  if seconds < 1 then
    return ("%.3g ms"):format(seconds * 1000)
  end
  return seconds < 120 and ("%.3g s"):format(seconds)
    or seconds < 7200 and ("%.0f min"):format(seconds / 60)
    or ("%.1f h"):format(seconds / 3600)
end

---@param lines string[]
---@param record string
local function add_pass(lines, record)
  local started, took, omitted = record:match("t(%d+) (%d+) (%d+)\n$")
  local outcome = record:find("\ne") and "failed" or "succeeded"
  local at = time.format(math.floor(started / 1000)):gsub("Z$", (".%03dZ"):format(started % 1000))
  lines[#lines + 1] = ("  %s  %s in %s"):format(at, outcome, span(took / 1e6))
  for tag, text in record:gmatch("(.)([^\n]*)\n") do
    lines[#lines + 1] = LABELS[tag] and ("    %-9s %s"):format(LABELS[tag], text) or nil
  end
  lines[#lines + 1] = omitted ~= "0" and ("    and %s more calls"):format(omitted) or nil
end

---@param wait? number as Controller:next_run gives it
---@param held boolean it needs a Lease that this replica lacks
---@return string
local function outlook(wait, held)
  if not wait then
    return "never: the object has gone, or is out of scope"
  elseif wait < 0 then
    return "it is running now"
  elseif held then
    return "not here: this replica is a standby, so ask the leader"
  end
  return wait == 0 and "it is queued" or ("in %s, or when something that it read changes"):format(span(wait))
end

---@param unit host.Unit
---@return host.Trace[]
local function traces_of(unit)
  local flat, traces = unit.controller:history(), {}
  for i = 1, #flat, 2 do
    local reconciler, key = flat[i]:match("^([^\n]*)\n(.*)$")
    traces[#traces + 1] = { reconciler = reconciler, key = key, record = flat[i + 1] }
  end
  return traces
end

---@class host.Question
---@field kind string or the name of a singleton
---@field object string NAMESPACE/NAME, NAME, or "" for a singleton
---@field leads boolean

---@param lines string[]
---@param unit host.Unit
---@param traces host.Trace[]
---@param question host.Question
local function add_own_passes(lines, unit, traces, question)
  local namespace, name = question.object:match("^([^/]*)/(.*)$")
  local key = question.object == "" and "" or (namespace or "") .. " " .. (name or question.object)
  for _, reconciler in ipairs(unit.script.manifest.plan.reconcilers) do
    local asked = reconciler.kind and names_kind(question.kind, reconciler.kind)
      or reconciler.name == question.kind
    local wait, passes = unit.controller:next_run(reconciler.name, key), {}
    for _, trace in ipairs(asked and not reconciler.builtin and traces or {}) do
      if trace.reconciler == reconciler.name and trace.key == key then
        add_pass(passes, trace.record)
      end
    end
    if passes[1] or asked and wait and not reconciler.builtin then
      lines[#lines + 1] = ("%s, reconciler %s:"):format(unit.name, reconciler.name)
      lines[#lines + 1] = passes[1] and table.concat(passes, "\n") or "  no pass is on record"
      lines[#lines + 1] = ("  next run: %s\n"):format(outlook(wait, reconciler.leader and not question.leads))
    end
  end
end

---@param record string
---@param question host.Question
---@return boolean
local function wrote(record, question)
  for kind, object in record:gmatch("\nw%l+ (%S+) (%S-):?%f[%s]") do
    if object == question.object and names_kind(question.kind, kind) then
      return true
    end
  end
  return false
end

---A child has no passes of its own, so show those of others that wrote it.
---@param lines string[]
---@param unit host.Unit
---@param traces host.Trace[]
---@param question host.Question
local function add_writers(lines, unit, traces, question)
  local shown = 0
  for i = #traces, 1, -1 do
    local trace = traces[i]
    local owner = trace.key:gsub("^ ", ""):gsub(" ", "/", 1)
    if shown < MAX_RELATED and wrote(trace.record, question) then
      shown = shown + 1
      lines[#lines + 1] = ("%s wrote it, in a pass of %s %s"):format(unit.name, trace.reconciler, owner)
      add_pass(lines, trace.record)
      lines[#lines + 1] = ""
    end
  end
end

---@param units host.Unit[]
---@param question host.Question
---@return string text empty if nothing is known
function M.explain(units, question)
  local lines = {}
  for _, unit in ipairs(units) do
    local traces, before = traces_of(unit), #lines
    add_own_passes(lines, unit, traces, question)
    if #lines == before then
      add_writers(lines, unit, traces, question)
    end
  end
  return native.redact(table.concat(lines, "\n"))
end

---Answers until the supervisor stops. Controllers run all the same if it cannot listen.
---@async
---@param supervisor host.Supervisor
function M.serve(supervisor)
  local questions = native.mailbox()
  local suffix = require("moonloop.hash").md5(native.random()):sub(1, 12)
  local desk, err = native.take_questions(("%s%d/%s"):format(M.SOCKET_PREFIX, native.uid, suffix), questions)
  if not desk then
    return log.warn("moonloop explain will not work", { error = err })
  end
  while true do
    local asker, kind, object = (questions:take() or ""):match("^([^\n]*)\n([^\n]*)\n([^\n]*)$")
    if asker and not supervisor.stopping then
      local question = { kind = kind, object = object, leads = supervisor.engine:leads() }
      desk:answer(asker, M.explain(supervisor.units, question))
    end
  end
end

return M
