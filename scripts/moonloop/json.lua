---@meta moonloop.json
-- JSON that survives a round trip: `[]`, `{}`, `null` and every integer stay as they were.

local M = {}

---JSON's null, the same value as `cjson.null`. It is truthy.
---@type any
M.null = nil

---@class ml.JsonOptions
---@field html? boolean escape exactly as Go's encoding/json does, which includes <, > and &
---@field indent? integer spaces for each level; by default there is no white space

---Keys are sorted, and an unmarked empty table is `{}`. Raises, with the path, on what JSON cannot hold.
---@param value any
---@param options? ml.JsonOptions
---@return string
function M.encode(value, options) end

---Arrays come marked. An integer beyond 2^53 is a boxed number: it has `tostring` and `==`, and
---encodes unchanged.
---@param text string
---@param options? { fields?: string[] } the paths to keep, such as "[].name"
---@return any value nil if the text is not JSON
---@return ml.Error?
function M.decode(text, options) end

---Marks a table as an array, so that it is `[]` when empty. nil and null give a new one.
---@param list? any
---@return any[] list
function M.array(list) end

---Removes that mark from an empty table. nil and null give a new one.
---@param map? any
---@return table map
function M.object(map) end

---Marks a list of `{ key, value }` as an object to encode in that order. Pairs whose value is nil
---are left out.
---@param members any[][]
---@return table members
function M.ordered(members) end

---Whether it encodes as an array: it is marked, or has a first item.
---@param value any
---@return boolean
function M.is_array(value) end

---What it encodes as; nil for nil, and for what JSON cannot hold.
---@param value any
---@return ("null"|"boolean"|"number"|"string"|"array"|"object")?
function M.type(value) end

return M
