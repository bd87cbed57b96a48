-- Strategic merge patch, with the directives $patch and $deleteFromPrimitiveList.
local json = require("moonloop.json")
local kinds = require("moonloop.testing.server.kinds")
local moonloop = require("moonloop")
local refuse = require("moonloop.testing.server.refuse")

local merge

local function identity(item, shape)
  if shape.set then
    return item
  end
  local id = json.type(item) == "object" and item[shape.keys[1]]
  return id or refuse.with(500, "a list item lacks its merge key %q", shape.keys[1])
end

---New items go as early as the order of the patch allows, as on the real server.
local function merge_list(live, patch, shape)
  local position, patched, named = {}, {}, {}
  for i, item in ipairs(live) do
    position[identity(item, shape)] = i
  end
  for _, item in ipairs(patch) do
    local id = identity(item, shape)
    named[id] = true
    local value = merge(live[position[id]], item, shape.item or kinds.ANY)
    patched[#patched + 1] = value ~= nil and { value = value, position = position[id] or 0 } or nil
  end
  local merged, next_patched = json.array(), 1
  for i = 1, #live + 1 do
    if i > #live or not named[identity(live[i], shape)] then
      while patched[next_patched] and patched[next_patched].position < i do
        merged[#merged + 1] = patched[next_patched].value
        next_patched = next_patched + 1
      end
      merged[#merged + 1] = live[i]
    end
  end
  return merged
end

local function remove_all(list, unwanted)
  for _, value in ipairs(unwanted) do
    for i = #list, 1, -1 do
      if list[i] == value then
        table.remove(list, i)
      end
    end
  end
end

function merge(live, patch, shape)
  if patch == json.null then
    return nil
  elseif json.is_array(patch) and (shape.keys or shape.set) then
    return merge_list(json.is_array(live) and live or {}, patch, shape)
  elseif json.type(patch) ~= "object" then
    return patch
  elseif patch["$patch"] == "delete" then
    return nil
  end
  live = json.type(live) == "object" and patch["$patch"] ~= "replace" and live or {}
  for name, value in pairs(patch) do
    local list = name:match("^%$deleteFromPrimitiveList/(.+)")
    if list then
      remove_all(live[list] or {}, value)
    elseif name:sub(1, 1) ~= "$" then
      live[name] = merge(live[name], value, kinds.field(shape, name))
    end
  end
  return live
end

---@param object table left as it is
---@param patch table
---@param shape ml.testing.Shape
---@return any patched
return function(object, patch, shape)
  return merge(moonloop.copy(object), patch, shape)
end
