-- The query of a URL.

local M = {}

---@param text string
---@return string
local function unescape(text)
  return (
    text:gsub("%+", " "):gsub("%%(%x%x)", function(hex)
      return string.char(tonumber(hex, 16))
    end)
  )
end

---@param text string? without its "?"
---@return table<string, string>
function M.parse(text)
  local query = {}
  for name, value in (text or ""):gmatch("([^&=]+)=?([^&]*)") do
    query[unescape(name)] = unescape(value)
  end
  return query
end

return M
