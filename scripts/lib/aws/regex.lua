-- Enough of regular expressions to pick out actions by name: | ( ) ^ $ [...], and . * + ? on one
-- character or class. Each becomes the Lua patterns of its alternatives.
local M = {}

---@param regex string
---@param patterns string[] added to
---@return boolean understood
local function expand(regex, patterns)
  local before, group, after = regex:match("^(.-)%(([^()]*)%)(.*)$")
  if group and after:find("^[*+]") then
    return false
  elseif group and after:find("^%?") then
    return expand(("%s(%s|)%s"):format(before, group, after:sub(2)), patterns)
  end
  for choice in ((group or regex):gsub("^%?:", "") .. "|"):gmatch("([^|]*)|") do
    if group then
      if not expand(before .. choice .. after, patterns) then
        return false
      end
    elseif choice:gsub("%[%^?[%w-]+%]", "x"):find("[^%w.*+?^$]") or choice:find("^%^?[*+?]") then
      return false
    else
      patterns[#patterns + 1] = choice:gsub("([*+])%?", "%1")
    end
  end
  return true
end

---@param regex string
---@return string[]? patterns nil if it is malformed, or uses more than is understood
function M.compile(regex)
  local patterns = {}
  return expand(regex, patterns) and patterns or nil
end

---@param patterns string[]
---@param text string
---@return boolean
function M.matches(patterns, text)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then
      return true
    end
  end
  return false
end

return M
