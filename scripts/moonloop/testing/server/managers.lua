-- Server-side apply, and the record of who wrote what in metadata.managedFields.
local field_sets = require("moonloop.testing.server.field_sets")
local json = require("moonloop.json")
local moonloop = require("moonloop")
local refuse = require("moonloop.testing.server.refuse")
local schemas = require("moonloop.testing.schema")
local tables = require("moonloop.internal.util.tables")

local M = {}

---@class ml.testing.Writer
---@field manager string
---@field subresource? string
---@field time string
---@field force? boolean
---@field applied? table the body, if the write is an apply

---An object without the fields that nobody owns.
local function ownable(object)
  local view, meta = tables.shallow(object), object.metadata or {}
  view.apiVersion, view.kind = nil, nil
  view.metadata = {
    annotations = meta.annotations,
    finalizers = meta.finalizers,
    labels = meta.labels,
    ownerReferences = meta.ownerReferences,
  }
  if next(view.metadata) == nil then
    view.metadata = nil
  end
  return view
end

local function operation(writer)
  return writer.applied and "Apply" or "Update"
end

local function is_entry_of(writer, entry)
  return entry.manager == writer.manager
    and entry.operation == operation(writer)
    and entry.subresource == writer.subresource
end

local merge

---Applied items keep their order. The others stay ahead of the next applied item that is still in its place.
local function merge_list(live, applied, schema)
  local old, place, shared = {}, {}, {}
  for _, item in ipairs(live) do
    old[field_sets.item_key(item, schema)] = item
  end
  for i, item in ipairs(applied) do
    local key = field_sets.item_key(item, schema)
    place[key], shared[#shared + 1] = i, old[key] ~= nil and key or nil
  end
  local merged, taken = json.array(), 0
  local function take_through(last)
    for i = taken + 1, last do
      local existing = old[field_sets.item_key(applied[i], schema)]
      merged[#merged + 1] = merge(existing, applied[i], schema.item or schemas.ANY)
    end
    taken = last
  end
  for _, item in ipairs(live) do
    local key = field_sets.item_key(item, schema)
    if not place[key] then
      merged[#merged + 1] = item
    elseif key == shared[1] then
      take_through(place[table.remove(shared, 1)])
    end
  end
  take_through(#applied)
  return merged
end

function merge(live, applied, schema)
  if json.type(live) == "object" and json.type(applied) == "object" and not schema.atomic then
    for name, value in pairs(applied) do
      live[name] = merge(live[name], value, schemas.field(schema, name))
    end
    return live
  elseif json.is_array(live) and json.is_array(applied) then
    local by_item = field_sets.parts(live, schema) and field_sets.parts(applied, schema)
    return by_item and merge_list(live, applied, schema) or moonloop.copy(applied)
  end
  return moonloop.copy(applied)
end

---A copy of `live` with the writer's body merged in, less what only that writer had and no longer sends.
---@param live table
---@param writer ml.testing.Writer
---@param schema ml.testing.Schema
---@return table
function M.apply(live, writer, schema)
  local object = merge(moonloop.copy(live), writer.applied, schema)
  local before, kept = nil, field_sets.of(writer.applied, schema)
  for _, entry in ipairs(live.metadata.managedFields or {}) do
    if is_entry_of(writer, entry) then
      before = entry.fieldsV1
    else
      kept = field_sets.union(kept, entry.fieldsV1) or kept
    end
  end
  field_sets.remove(object, schema, before or {}, kept)
  return object
end

---The managedFields of `new`, written over `old`. Refuses an unforced apply that takes another's field.
---@param old table
---@param new table
---@param writer ml.testing.Writer
---@param schema ml.testing.Schema
---@return table[]?
function M.record(old, new, writer, schema)
  local content = ownable(new)
  local changed = field_sets.changed(ownable(old), content, schema)
  changed = changed and next(changed) and changed or nil
  local entries, own, place = json.array(), nil, nil
  for _, entry in ipairs(new.metadata.managedFields or old.metadata.managedFields or {}) do
    if is_entry_of(writer, entry) then
      own, place = entry, #entries + 1
    elseif entry.fieldsV1 then
      local left = field_sets.subtract(entry.fieldsV1, changed)
      if writer.applied and not writer.force and not moonloop.equal(left, entry.fieldsV1) then
        refuse.with(409, "Apply failed with a conflict with %q", entry.manager)
      end
      entry = tables.shallow(entry)
      entry.fieldsV1 = field_sets.present(left, content, schema)
      entries[#entries + 1] = entry.fieldsV1 and entry
    end
  end

  local fields
  if writer.applied then
    fields = field_sets.of(ownable(writer.applied), schema)
  else
    fields = field_sets.present(field_sets.union(own and own.fieldsV1, changed), content, schema)
  end
  if fields and next(fields) then
    table.insert(entries, place or #entries + 1, {
      manager = writer.manager,
      operation = operation(writer),
      subresource = writer.subresource,
      apiVersion = new.apiVersion,
      time = own and not changed and own.time or writer.time,
      fieldsType = "FieldsV1",
      fieldsV1 = fields,
    })
  end
  return entries[1] and entries or nil
end

return M
