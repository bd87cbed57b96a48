-- JSON Patch (RFC 6902).
local json = require("moonloop.json")
local moonloop = require("moonloop")
local refuse = require("moonloop.testing.server.refuse")

---The table that holds what a pointer names, and its key there.
local function locate(root, pointer)
  if type(pointer) ~= "string" or not (pointer == "" or pointer:sub(1, 1) == "/") then
    refuse.with(422, "%s is not a JSON pointer", tostring(pointer))
  end
  local parent, key = root, "document" ---@type table, string|number
  for token in pointer:gmatch("/([^/]*)") do
    parent = parent[key]
    if json.is_array(parent) then
      key = token == "-" and #parent + 1 or (tonumber(token:match("^%d+$")) or -1) + 1
      if key < 1 or key > #parent + 1 then
        refuse.with(422, "%s: no such index", pointer)
      end
    elseif json.type(parent) == "object" then
      key = token:gsub("~1", "/"):gsub("~0", "~")
    else
      refuse.with(422, "%s: the document lacks this path", pointer)
    end
  end
  return parent, key
end

local function read(root, pointer)
  local parent, key = locate(root, pointer)
  if parent[key] == nil then
    refuse.with(422, "%s: the document lacks this path", pointer)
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
    add(root, step.path, moonloop.copy((read(root, step.from))))
  end,
  test = function(root, step)
    local parent, key = locate(root, step.path)
    local absent_as_asked = parent[key] == nil and step.value == json.null
    if not absent_as_asked and not moonloop.equal(parent[key], step.value) then
      refuse.with(422, "testing value %s failed", step.path)
    end
  end,
}

---@param object table left as it is
---@param patch any
---@return any patched
return function(object, patch)
  if not json.is_array(patch) then
    refuse.with(400, "a JSON Patch is a list of operations")
  end
  local root = { document = moonloop.copy(object) }
  for _, step in ipairs(patch) do
    local run = json.type(step) == "object" and OPERATIONS[step.op] or refuse.with(422, "unknown operation")
    run(root, step)
  end
  return root.document
end
