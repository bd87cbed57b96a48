-- What moonloop keeps beside the scripts' ConfigMap. docs/reloading.md gives the format, which every
-- later release must be able to read.
local edits = require("host.configmap.edit")
local failure = require("host.failure")
local json = require("moonloop.json")
local native = require("host.native")
local tables = require("moonloop.internal.tables")

---@class host.SavedVerdict: host.Verdict
---@field edit string the id of what was judged
---@field time string

---The replicas that run one set of controllers. Each set has a leader, and verdicts, of its own.
---@class host.Group
---@field accepted? string the version to run
---@field previous? string the one before it
---@field verdict? host.SavedVerdict on the ConfigMap
---@field trial? host.SavedVerdict on the proposal
---@field judging? string an edit that a new leader has begun to judge
---@field refusal? host.SavedVerdict the latest

---@class host.Member
---@field group string
---@field roll? string the roll call that it last answered
---@field version? string nil until it has started
---@field leader? boolean
---@field problem? string
---@field cannot_run? string an accepted version that fails to load there

---@class host.Status
---@field groups table<string, host.Group> by their controllers, sorted and joined by commas
---@field replicas table<string, host.Member> by identity
---@field saved table<string, string> the version in each slot
---@field roll? string changing it makes the living replicas answer

local M = {}

M.STATUS, M.PROPOSAL = "-status", "-proposed"
local SLOT, SLOTS = "-saved-", 8
local FORMAT_ANNOTATION, FORMAT = "moonloop.dev/format", "1"
local STATUS_KEY = "status.json"
local MAX_MESSAGE = 2000

---The suffix of each object that may hold a saved version.
---@return string[]
function M.slots()
  local suffixes = {}
  for number = 1, SLOTS do
    suffixes[number] = SLOT .. number
  end
  return suffixes
end

---Why an object must be neither read nor written.
---@param maps host.ConfigMaps
---@param suffix string
---@param object ml.Object?
---@return string?
local function foreign(maps, suffix, object)
  local format = object and (object.metadata.annotations or {})[FORMAT_ANNOTATION]
  if not (object and object.metadata.uid) or format == FORMAT then
    return nil
  elseif not format then
    return ("the ConfigMap %s was not written by moonloop, so it is left alone"):format(maps:show(suffix))
  end
  return ("the ConfigMap %s has format %s, and this moonloop knows only %s"):format(
    maps:show(suffix),
    format,
    FORMAT
  )
end

---@async
---@param maps host.ConfigMaps
---@param suffix string
---@return ml.Object?
---@return string? problem why it cannot be used
function M.get(maps, suffix)
  local object = maps:get(suffix)
  local problem = foreign(maps, suffix, object)
  return not problem and object or nil, problem
end

---As `maps:update`, but raises a failure on an object that is not in our format.
---@async
---@param maps host.ConfigMaps
---@param suffix string
---@param change fun(object: ml.Object)
---@param leader? boolean
---@return ml.Object
function M.update(maps, suffix, change, leader)
  return (
    maps:update(suffix, function(object)
      local problem = foreign(maps, suffix, object)
      failure.check(not problem, problem)
      object.metadata.annotations[FORMAT_ANNOTATION] = FORMAT
      change(object)
    end, leader)
  )
end

---@param value any
---@param item_type string
---@return table
local function map_of(value, item_type)
  local map = {}
  for key, item in pairs(json.type(value) == "object" and value or {}) do
    map[key] = json.type(item) == item_type and item or nil
  end
  return map
end

---What is damaged counts as absent, and the replicas then write it again.
---@param object ml.Object?
---@return host.Status
local function decode(object)
  local status = json.decode(object and object.data and object.data[STATUS_KEY] or "{}")
  status = json.type(status) == "object" and status or {}
  status.groups, status.replicas = map_of(status.groups, "object"), map_of(status.replicas, "object")
  status.saved = map_of(status.saved, "string")
  return status
end

---@async
---@param maps host.ConfigMaps
---@return host.Status
---@return string? problem why it cannot be used, and is empty
function M.status(maps)
  local object, problem = M.get(maps, M.STATUS)
  return decode(object), problem
end

---@async
---@param maps host.ConfigMaps
---@param change fun(status: host.Status)
---@param leader? boolean
---@return host.Status
function M.update_status(maps, change, leader)
  return decode(M.update(maps, M.STATUS, function(object)
    local status = decode(object)
    change(status)
    object.data[STATUS_KEY] = json.encode(status, { indent = 2 })
  end, leader))
end

---A write that only the group's leader may make.
---@async
---@param maps host.ConfigMaps
---@param name string
---@param change fun(group: host.Group, status: host.Status)
---@return host.Status
function M.update_group(maps, name, change)
  return M.update_status(maps, function(status)
    status.groups[name] = status.groups[name] or {}
    change(status.groups[name], status)
  end, true)
end

---@param names string[] controllers
---@return string
function M.group_name(names)
  local sorted = tables.shallow(names)
  table.sort(sorted)
  return table.concat(sorted, ",")
end

---A message that is fit to store: redacted, short, and valid UTF-8.
---@param message string
---@return string
function M.storable(message)
  local text = native.redact(message):sub(1, MAX_MESSAGE)
  return pcall(json.encode, text) and text or (text:gsub("[\128-\255]", "?"))
end

---@param status host.Status
---@param version string
---@return string?
local function slot_of(status, version)
  for slot, held in tables.sorted_pairs(status.saved) do
    if held == version then
      return slot
    end
  end
end

---Gives a version a slot, if it has none: the one that will be missed least.
---@param status host.Status
---@param version string
function M.reserve(status, version)
  local worth, manned = {}, {}
  for _, member in pairs(status.replicas) do
    manned[member.group or ""] = true
  end
  for name, group in pairs(status.groups) do
    local in_use = manned[name] and 1 or 0
    for field, value in pairs({ previous = 1 + in_use, accepted = 3 + in_use }) do
      if group[field] then
        worth[group[field]] = math.max(worth[group[field]] or 0, value)
      end
    end
  end
  local best = "1"
  for number = 2, SLOTS do
    local slot = tostring(number)
    best = (worth[status.saved[slot]] or 0) < (worth[status.saved[best]] or 0) and slot or best
  end
  status.saved[slot_of(status, version) or best] = version
end

---Each version has an object to itself, so whatever fitted the ConfigMap fits here.
---@async
---@param maps host.ConfigMaps
---@param status host.Status in which the version has been reserved
---@param version string
---@param overlay host.Overlay
function M.save(maps, status, version, overlay)
  M.update(maps, SLOT .. slot_of(status, version), function(object)
    object.data = {}
    edits.fill(object, overlay)
  end, true)
end

---@async
---@param maps host.ConfigMaps
---@param status host.Status
---@param version string
---@return host.Overlay?
---@return string? error
function M.load(maps, status, version)
  local slot = slot_of(status, version)
  local object, problem = nil, nil
  if slot then
    object, problem = M.get(maps, SLOT .. slot)
  end
  local saved = object and edits.read(object)
  if saved and saved.version == version then
    return saved.overlay
  end
  return nil, problem or ("the saved copy of version %s is missing, or was altered"):format(version)
end

return M
