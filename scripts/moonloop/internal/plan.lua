-- Turns a kind's entries into the fewest watches that cover them, and the fields those must keep.
local json = require("moonloop.json")
local marks = require("moonloop.internal.marks")
local tables = require("moonloop.internal.tables")

local M = {}

---@class ml.internal.Scope
---@field namespace? string
---@field name? string
---@field labels? string
---@field head_fields? string when set, only metadata is watched, and these paths of it kept

---What ml_view_open takes. Paths stand one on each line.
---@class ml.internal.ViewPlan
---@field kind ml.Kind
---@field scopes ml.internal.Scope[]
---@field versions? string
---@field optional? boolean
---@field fields? string
---@field manager? string

---What ml_program_open takes.
---@class ml.internal.Plan
---@field views ml.internal.ViewPlan[]
---@field reconcilers table[]

---The path of each label that a selector tests.
---@param labels string
---@return string[]
function M.label_paths(labels)
  local paths = {}
  for key in ("," .. labels:gsub("%b()", "")):gmatch(",[%s!]*([%w./_-]+)") do
    paths[#paths + 1] = ('metadata.labels["%s"]'):format(key)
  end
  return paths
end

---@param set table<string, true>
---@param paths string[]
local function keep(set, paths)
  for _, path in ipairs(paths) do
    set[path] = true
  end
end

---@param kind ml.internal.Kind
---@return table<string, true>
local function index_paths(kind)
  local set = {}
  for name, paths in pairs(kind.indexes) do
    for path in paths:gmatch("[^\n]+") do
      if kind.headless and not path:find("^metadata%.") then
        error(('%s: the index %s needs %s, which cache = "metadata" lacks'):format(kind.name, name, path), 0)
      end
      set[path] = true
    end
  end
  return set
end

---@param kind ml.internal.Kind
---@return table<string, true>? paths nil for all
local function kept_paths(kind)
  local set = index_paths(kind)
  for _, entry in ipairs(kind.entries) do
    if entry.cache and not entry.fields then
      return nil
    end
    keep(set, entry.fields or {})
    keep(set, M.label_paths(entry.labels or ""))
  end
  keep(set, kind.status and { "status", "metadata.generation" } or {})
  keep(set, kind.owned and marks.paths() or {})
  keep(set, kind.headless and { "metadata.labels" } or {})
  return set
end

---@param set table<string, true>
---@return string
local function lines(set)
  return table.concat(tables.sorted_keys(set), "\n")
end

---@param wide ml.internal.Scope
---@param narrow ml.internal.Scope
---@return boolean
local function covers(wide, narrow)
  for key, value in pairs(wide) do
    if narrow[key] ~= value then
      return false
    end
  end
  return true
end

---What a metadata cache keeps of an object that was never read.
---@param kind ml.internal.Kind
---@return table<string, true>
local function head_paths(kind)
  local head = index_paths(kind)
  head["metadata.labels"] = true
  for path in pairs(kind.kept or {}) do
    head[path] = head[path] or path:find("^metadata%.") and true
  end
  return head
end

---Whole objects come before metadata, since a read takes the first of equal versions.
---@param kind ml.internal.Kind
---@return ml.internal.Scope[]
local function all_scopes(kind)
  local scopes = {}
  for _, entry in ipairs(kind.entries) do
    for _, namespace in ipairs(entry.cache and (entry.namespaces or { false }) or {}) do
      for _, name in ipairs(entry.names or { false }) do
        local scope = { namespace = namespace or nil, name = name or nil, labels = entry.labels }
        scope.head_fields = entry.cache == "metadata" and lines(kind.head) or nil
        table.insert(scopes, scope.head_fields and #scopes + 1 or 1, scope)
      end
    end
  end
  return scopes
end

---@param scopes ml.internal.Scope[]
---@return ml.internal.Scope[]
local function widest(scopes)
  local needed = json.array()
  for i, scope in ipairs(scopes) do
    local redundant = false
    for j, other in ipairs(scopes) do
      redundant = redundant or j ~= i and covers(other, scope) and (j < i or not covers(scope, other))
    end
    needed[#needed + 1] = not redundant and scope or nil
  end
  return needed
end

---Also notes in `kind` what the cache will keep.
---@param kind ml.internal.Kind
---@param manager string
---@return ml.internal.ViewPlan
function M.view(kind, manager)
  local optional = false
  for _, entry in ipairs(kind.entries) do
    optional = optional or entry.optional == true
  end
  kind.kept = kept_paths(kind)
  kind.head = kind.headless and head_paths(kind) or nil
  return {
    kind = kind.name,
    scopes = widest(all_scopes(kind)),
    versions = kind.versions and table.concat(kind.versions, ","),
    optional = optional,
    fields = kind.kept and lines(kind.kept),
    manager = kind.owned and manager or nil,
  }
end

return M
