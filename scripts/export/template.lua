-- The part of Go's template language that keys need: text, `{{ id }}`, `{{ .Field }}` and trim marks.

local M = {}

---@param action string what stands between the braces
---@param fields table<string, any>
---@return string?
local function expand(action, fields)
  local word = action:match("^%s*(%S+)%s*$") or ""
  local value = fields[word == "id" and "Id" or word:match("^%.(%w+)$")]
  return value ~= nil and tostring(value) or nil
end

---@param template string
---@param fields table<string, string|number|boolean> `Id` also answers to `id`
---@return string? text
---@return string? problem
function M.render(template, fields)
  local parts, rest = {}, template
  while rest:find("{{", 1, true) do
    local before, action, after = rest:match("^(.-){{(.-)}}(.*)$")
    if not before then
      return nil, "has a {{ that is never closed"
    end
    local inner = action
    if inner:find("^%-%s") then
      before, inner = before:gsub("%s+$", ""), inner:sub(2)
    end
    if inner:find("%s%-$") then
      after, inner = after:gsub("^%s+", ""), inner:sub(1, -2)
    end
    local text = expand(inner, fields)
    if not text then
      return nil,
        ("has {{%s}}, but only {{ id }} and fields such as {{ .Name }} are supported"):format(action)
    end
    parts[#parts + 1], rest = before .. text, after
  end
  return table.concat(parts) .. rest
end

return M
