-- JSON Patch (RFC 6902).
local json = require("moonloop.json")
local tables = require("moonloop.internal.util.tables")

---@return any never
local function fail(format, ...)
  error(format:format(...), 0)
end

---The table that holds what a pointer names, and its key there.
local function locate(root, pointer)
  if type(pointer) ~= "string" or not (pointer == "" or pointer:sub(1, 1) == "/") then
    fail("%s is not a JSON pointer", tostring(pointer))
  end
  local parent, key = root, "document" ---@type table, string|number
  for token in pointer:gmatch("/([^/]*)") do
    parent = parent[key]
    if json.is_array(parent) then
      key = token == "-" and #parent + 1 or (tonumber(token:match("^%d+$")) or -1) + 1
      if key < 1 or key > #parent + 1 then
        fail("%s: no such index", pointer)
      end
    elseif json.type(parent) == "object" then
      key = token:gsub("~1", "/"):gsub("~0", "~")
    else
      fail("%s: the document lacks this path", pointer)
    end
  end
  return parent, key
end

local function read(root, pointer)
  local parent, key = locate(root, pointer)
  if parent[key] == nil then
    fail("%s: the document lacks this path", pointer)
  end
  return parent[key], parent, key
end

local function add(root, pointer, value)
  local parent, key = locate(root, pointer)
  if type(key) == "number" then
    table.insert(parent, key, value)
  else
    parent[key] = value
  end
end

local function remove(root, pointer)
  local value, parent, key = read(root, pointer)
  if type(key) == "number" then
    table.remove(parent, key)
  else
    parent[key] = nil
  end
  return value
end

local OPERATIONS = {
  add = function(root, step)
    add(root, step.path, step.value)
  end,
  remove = function(root, step)
    remove(root, step.path)
  end,
  -- Unlike the RFC, the API server lets `replace` add a missing key to a map.
  replace = function(root, step)
    local parent, key = locate(root, step.path)
    if type(key) == "number" then
      read(root, step.path)
    end
    parent[key] = step.value
  end,
  move = function(root, step)
    add(root, step.path, remove(root, step.from))
  end,
  copy = function(root, step)
    add(root, step.path, tables.copy((read(root, step.from))))
  end,
  test = function(root, step)
    local parent, key = locate(root, step.path)
    local absent_as_asked = parent[key] == nil and step.value == json.null
    if not absent_as_asked and not tables.equal(parent[key], step.value) then
      fail("testing value %s failed", step.path)
    end
  end,
}

---Raises a message if it does not apply.
---@param object table left as it is
---@param patch any[] left as it is too, though a step may edit the value that an earlier one added
---@return any patched
return function(object, patch)
  local root = { document = tables.copy(object) }
  for _, step in ipairs(tables.copy(patch)) do
    local run = json.type(step) == "object" and OPERATIONS[step.op] or fail("unknown operation")
    run(root, step)
  end
  return root.document
end
