-- Checks tables of options and declarations, and names the key that is wrong.
local suggest = require("moonloop.internal.util.suggest")
local tables = require("moonloop.internal.util.tables")

local M = {}

---What a value must be: a description for the message, and the test.
---@alias ml.internal.Rule { [1]: string, [2]: fun(value: any): any }

---@param name type
---@return ml.internal.Rule
local function of_type(name)
  return {
    "a " .. name,
    function(value)
      return type(value) == name
    end,
  }
end

---@param value any
---@return boolean
function M.is_list(value)
  if type(value) ~= "table" then
    return false
  end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
    if value[count] == nil then
      return false
    end
  end
  return true
end

---@param rule ml.internal.Rule
---@param description string
---@param list? boolean a list, and not a map from names
---@return ml.internal.Rule
function M.each(rule, description, list)
  return {
    description,
    function(value)
      if type(value) ~= "table" or list and not M.is_list(value) then
        return false
      end
      for key, item in pairs(value) do
        if not rule[2](item) or not list and type(key) ~= "string" then
          return false
        end
      end
      return true
    end,
  }
end

---@param a ml.internal.Rule
---@param b ml.internal.Rule
---@return ml.internal.Rule
function M.either(a, b)
  return {
    a[1] .. " or " .. b[1],
    function(value)
      return a[2](value) or b[2](value)
    end,
  }
end

---@param ... any
---@return ml.internal.Rule
function M.one_of(...)
  local choices, words = { ... }, {}
  for i, choice in ipairs(choices) do
    words[i] = type(choice) == "string" and ("%q"):format(choice) or tostring(choice)
  end
  return {
    table.concat(words, " or "),
    function(value)
      return tables.index_of(choices, value)
    end,
  }
end

---@param description string
---@param least number
---@param step? number
---@return ml.internal.Rule
local function at_least(description, least, step)
  return {
    description,
    function(value)
      return type(value) == "number" and value >= least and value < 2 ^ 31 and (not step or value % step == 0)
    end,
  }
end

M.string, M.boolean, M.table, M.number =
  of_type("string"), of_type("boolean"), of_type("table"), of_type("number")
M.fn = of_type("function")
M.any = { "anything", type }
M.list = { "a list", M.is_list }
M.strings = M.each(M.string, "a list of strings", true)
M.headers = M.each(M.either(M.string, M.number), "a table of header names and values")
M.seconds = at_least("a number of seconds", 0)
M.period = at_least("a number of seconds above 0", 1e-9)
M.count = at_least("a whole number", 0, 1)
M.positive = at_least("a whole number above 0", 1, 1)

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then
    return ("%q"):format(value:sub(1, 60))
  end
  return (type(value) == "table" or type(value) == "function") and "this " .. type(value) or tostring(value)
end

---Raises unless `value` follows the rule.
---@param where string
---@param value any
---@param rule ml.internal.Rule
function M.value(where, value, rule)
  if value == nil or not rule[2](value) then
    error(("%s must be %s, not %s"):format(where, rule[1], show(value)), 0)
  end
end

---Raises unless these make exactly one line of an HTTP message.
---@param name string
---@param value string|number
function M.check_header(name, value)
  if not name:find("^[%w!#$%%&'*+.^_`|~-]+$") or tostring(value):find("[%z\r\n]") then
    error(("the header %q has a line break, or a character that no name may have"):format(name), 0)
  end
end

---Raises unless `given` is a table whose keys all have a rule, and follow it.
---@param where string
---@param given any
---@param rules table<string, ml.internal.Rule>
function M.check(where, given, rules)
  M.value(where, given, M.table)
  for key, value in pairs(given) do
    local rule = rules[key]
    if not rule then
      error(
        ("%s: unknown key %s%s"):format(
          where,
          show(key),
          suggest.hint(tostring(key), tables.sorted_keys(rules))
        ),
        0
      )
    elseif not rule[2](value) then
      M.value(where .. ": " .. key, value, rule)
    end
  end
end

return M
