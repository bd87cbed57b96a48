-- Finds a value of the wrong type in a mutator's patch of a built-in kind. The API server would reject the
-- write for it whatever the failure policy, so the slip must fail the call instead.
local Place = require("moonloop.testing.schema.place")
local base64 = require("moonloop.base64")
local builtin = require("moonloop.testing.schema.builtin")
local decode = require("moonloop.testing.schema.decode")
local json = require("moonloop.json")
local schemas = require("moonloop.testing.schema")

---@param kind ml.Kind
---@param reply string to a review
---@return string? problem
return function(kind, reply)
  local encoded = reply:match('"patch":"([^"]*)","patchType"')
  local root = encoded and builtin.kind(kind)
  local top = Place.root()
  for _, step in ipairs(root and json.decode(assert(base64.decode(encoded))) or {}) do
    local schema, at = assert(root), top
    for token in step.path:gmatch("/([^/]*)") do
      at = at:to(schema.item and (tonumber(token) or 0) + 1 or token)
      schema = schema.item or schemas.field(schema, token)
    end
    if step.value ~= nil then
      decode(step.value, schema, at)
    end
  end
  for _, problem in ipairs(top.problems) do
    if Place.UNDECODABLE[problem.class] then
      return ("mutate left the object unreadable: %s %s"):format(problem.path, problem.text)
    end
  end
end
