-- YAML, read as kubectl reads it, into the values that moonloop.json uses.
local errors = require("moonloop.internal.util.errors")
local json = require("moonloop.json")
local native = require("moonloop.internal.native.yaml")
local tables = require("moonloop.internal.util.tables")

local M = {}

-- Longer keys need YAML's explicit form, "? key".
local MAX_SIMPLE_KEY = 1000

local RESERVED = tables.word_set("y n yes no on off true false null")

---Every document that is not empty.
---@param text string
---@return any[]?
---@return ml.Error?
function M.decode_all(text)
  return native.decode(text)
end

---The only document: `json.null` if there is none, and an error if there are several.
---@param text string
---@return any
---@return ml.Error?
function M.decode(text)
  local documents, err = native.decode(text)
  if not documents then
    return nil, err
  elseif #documents > 1 then
    return nil, errors.new("Invalid", ("expected one YAML document, but found %d"):format(#documents))
  elseif #documents == 0 then
    return json.null
  end
  return documents[1]
end

---Whether every YAML reader takes this for a string when it has no quotes.
---@param text string
---@return boolean
local function is_plain(text)
  return text:find("^[A-Za-z/][A-Za-z0-9_./:=@+ -]*$") ~= nil
    and not text:find("[: ]$")
    and not text:find(": ", 1, true)
    and not RESERVED[text:lower()]
end

---Whether a literal block holds this exactly: lines that need no escapes, and no unusual ends.
---@param text string
---@return boolean
local function suits_block(text)
  if not text:find("\n", 1, true) or text:find("^%s") or text:find("%s\n$") or text:find(" $") then
    return false
  end
  local rest = text:gsub('[\n"\\]', "")
  return not text:find(" \n", 1, true) and #json.encode(rest) == #rest + 2
end

---@param value any a scalar, or an empty table
---@return string
local function inline(value)
  if type(value) == "string" and is_plain(value) then
    return value
  end
  local text = json.encode(value)
  -- Some YAML 1.1 readers take 1e+21 for a string.
  return type(value) == "number" and (text:gsub("^(-?%d)e", "%1.0e")) or text
end

---@param value any
---@return boolean
local function has_members(value)
  return type(value) == "table" and next(value) ~= nil
end

---@param lines string[]
---@param value any
---@param lead string what the first line starts with
---@param indent string what the others do
local function add(lines, value, lead, indent)
  if indent ~= "" and type(value) == "string" and suits_block(value) then
    local body, ended = value:gsub("\n$", "")
    lines[#lines + 1] = lead .. (ended == 1 and "|" or "|-")
    lines[#lines + 1] = body:gsub("[^\n]+", indent .. "%0")
  elseif not has_members(value) then
    lines[#lines + 1] = lead .. inline(value)
  elseif json.is_array(value) then
    for i, item in ipairs(value) do
      add(lines, item, (i == 1 and lead or indent) .. "- ", indent .. "  ")
    end
  else
    for i, key in ipairs(tables.sorted_keys(value)) do
      local start, name, inner = i == 1 and lead or indent, inline(key), indent .. "  "
      if #name > MAX_SIMPLE_KEY then
        lines[#lines + 1] = start .. "? " .. name
        add(lines, value[key], indent .. ": ", inner)
      elseif has_members(value[key]) then
        lines[#lines + 1] = start .. name .. ":"
        add(lines, value[key], inner, inner)
      else
        add(lines, value[key], start .. name .. ": ", inner)
      end
    end
  end
end

---One document in block style, with sorted keys and a final line break. Raises as `json.encode` does.
---@param value any
---@return string
function M.encode(value)
  local lines = {}
  add(lines, json.decode(json.encode(value)), "", "")
  return table.concat(lines, "\n") .. "\n"
end

return M
