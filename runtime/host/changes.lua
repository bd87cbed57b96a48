-- What a pass would have written, fit to be shown: for diff and run --dry-run.
local json = require("moonloop.json")
local line_diff = require("host.line_diff")
local native = require("host.native")
local tables = require("moonloop.internal.tables")
local yaml = require("moonloop.yaml")

---@class host.Change
---@field verb "create"|"update"|"delete"|"call"
---@field target string an object, or a method and URL
---@field lines string[] each after "  ", "- " or "+ "

local M = {}

local HIDDEN = "[redacted]"
local SECRET = "v1/Secret"
local BOOKKEEPING = { "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields" }

---A copy without what the server and the runtime keep for themselves.
---@param object ml.Object?
---@return table?
local function essence(object)
  if not object then
    return nil
  end
  local copy = tables.copy(object) --[[@as table]]
  local meta = copy.metadata --[[@as table]]
  copy.apiVersion, copy.kind, meta.name, meta.namespace = nil, nil, nil, nil
  for _, field in ipairs(BOOKKEEPING) do
    meta[field] = nil
  end
  local annotations = type(meta.annotations) == "table" and meta.annotations or {}
  for key in pairs(annotations) do
    annotations[key] = not key:find("^applied%.moonloop%.dev/") and annotations[key] or nil
  end
  meta.annotations = next(annotations) and annotations or nil
  copy.metadata = next(meta) and meta or nil
  return copy
end

---The redactor knows only values that are long enough, and whole. In a Secret, place decides as well.
---@param path string
---@param text string
---@return boolean
local function holds_secret_data(path, text)
  return path:find("^/data") ~= nil
    or path:find("^/stringData") ~= nil
    or path:find("^/metadata/annotations/") ~= nil and text:find("[dD]ata[\"']?%s*:") ~= nil
end

---A copy with its secrets hidden. Where that would also hide a change, it says that there is one.
---@param value any
---@param other any what was there before
---@param path string
---@param secret boolean it is part of a Secret
---@return any
local function conceal(value, other, path, secret)
  if type(value) == "table" then
    local copy = setmetatable({}, getmetatable(value))
    for key, item in pairs(value) do
      copy[key] = conceal(item, type(other) == "table" and other[key] or nil, path .. "/" .. key, secret)
    end
    return copy
  elseif value == nil or value == json.null then
    return value
  end
  local function hide(item)
    return secret and holds_secret_data(path, tostring(item)) and HIDDEN
      or type(item) == "string" and native.redact(item)
      or item
  end
  local hidden = hide(value)
  return other ~= nil and other ~= value and hide(other) == hidden and hidden .. " (changed)" or hidden
end

---@param value table?
---@return string
local function render(value)
  return value and next(value) and yaml.encode(value) or ""
end

---@param note table a held-back write
---@return host.Change
local function of_write(note)
  local secret, verb = note.kind == SECRET, note.verb
  local before, after = essence(note.before), essence(note.after)
  local lines
  if verb ~= "delete" and not after then
    -- Only the server knows what this patch would lead to.
    lines =
      line_diff.compare("", render({ patch = secret and HIDDEN or conceal(note.patch, nil, "", false) }))
  else
    lines =
      line_diff.compare(render(conceal(before, nil, "", secret)), render(conceal(after, before, "", secret)))
  end
  if verb ~= "create" and verb ~= "delete" then
    verb, lines[1] = "update", lines[1] or "  (only moonloop's record of what it applied)"
  end
  local place = (note.namespace and note.namespace .. "/" or "") .. note.name
  return { verb = verb, target = note.kind .. " " .. place, lines = lines }
end

---@param note table a held-back HTTP call
---@return host.Change
local function of_call(note)
  local target = native.redact(("%s %s"):format(note.method:upper(), note.url))
  local body = note.body and note.body ~= "" and native.redact(note.body):gsub("\n$", "") .. "\n"
  return {
    verb = "call",
    target = target .. (note.deletes and (" (deletes %d)"):format(note.deletes) or ""),
    lines = line_diff.compare("", body or ""),
  }
end

---@param report host.Report of scripts that were loaded with `details`
---@return host.Change[]
function M.of(report)
  local changes = {}
  for _, note in ipairs(report.notes) do
    changes[#changes + 1] = note.type == "write" and of_write(note)
      or note.type == "http" and of_call(note)
      or nil
  end
  return changes
end

return M
