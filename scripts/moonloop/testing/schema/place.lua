-- A place in an object, to which problems are reported. They are worded as the real server words them.
local json = require("moonloop.json")

---@class ml.testing.Problem
---@field path string such as spec.ports[0].name: lists count from 0, as in the real server's messages
---@field text string
---@field class? "type"|"value"|"overflow"|"unknown"|"key"|"unmergeable"|"missing"|"changed"
---@field remove? fun() takes an unknown field out of its object

---Says what is wrong with a value, if anything is.
---@alias ml.testing.Check fun(value: any): string?

---@class ml.testing.Place
---@field problems ml.testing.Problem[] shared by all places in one object
---@field object any the whole of which this is a place
---@field private parent? ml.testing.Place
---@field private step? string|integer
---@field private is_key? boolean
local Place = {}
Place.__index = Place

---The classes of problem for which Go cannot decode an object at all.
Place.UNDECODABLE = { type = true, value = true, overflow = true }

local MAX_SHOWN = 80
local NONE = {}

---@param object? any
---@return ml.testing.Place
function Place.root(object)
  return setmetatable({ problems = {}, object = object }, Place)
end

---@param value any
---@return string
function Place.show(value)
  local text = json.encode(value == nil and "" or value)
  return #text > MAX_SHOWN and text:sub(1, MAX_SHOWN):gsub("[\192-\255][\128-\191]*$", "") .. "..." or text
end

---@param step string|integer a field or a path of them, or an item's position in Lua
---@param is_key? boolean it is a key of a map
---@return ml.testing.Place
function Place:to(step, is_key)
  local place =
    { problems = self.problems, object = self.object, parent = self, step = step, is_key = is_key }
  return setmetatable(place, Place)
end

---@return string
function Place:path()
  local before, step = self.parent and self.parent:path() or "", self.step
  if type(step) == "number" or self.is_key then
    return ("%s[%s]"):format(before, self.is_key and step or step - 1)
  end
  return before .. (before ~= "" and step and "." or "") .. (step or "")
end

---Each item of a list, with its place.
---@param list? any[]
---@return fun(): any, ml.testing.Place
function Place:each(list)
  local i = 0
  return function()
    i = i + 1
    return (list or NONE)[i], self:to(i)
  end
end

---@param text string
---@param class? string
---@return ml.testing.Problem
function Place:report(text, class)
  local problem = { path = self:path(), text = text, class = class }
  table.insert(self.problems, problem)
  return problem
end

---@param why? string
function Place:required(why)
  self:report("Required value" .. (why and ": " .. why or ""), "missing")
end

---@param value any
---@param why string
function Place:invalid(value, why)
  self:report(("Invalid value: %s: %s"):format(Place.show(value), why))
end

---@param why string
function Place:forbidden(why)
  self:report("Forbidden: " .. why)
end

---@param why? string
function Place:changed(why)
  self:report("Invalid value: " .. (why or "field is immutable"), "changed")
end

---@param value any
---@param supported any[]
function Place:unsupported(value, supported)
  local list = json.encode(supported):sub(2, -2):gsub('","', '", "')
  self:report(("Unsupported value: %s: supported values: %s"):format(Place.show(value), list))
end

---Checks a value, unless it is absent.
---@param value any
---@param check ml.testing.Check
function Place:check(value, check)
  local why = value ~= nil and check(value)
  if why then
    self:invalid(value, why)
  end
end

---Reports a value that is in `seen` already, and adds it.
---@param value any
---@param seen table<any, true>
function Place:unique(value, seen)
  if seen[value] then
    self:report("Duplicate value: " .. Place.show(value))
  elseif value ~= nil then
    seen[value] = true
  end
end

return Place
