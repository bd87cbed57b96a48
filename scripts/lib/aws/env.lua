local moonloop = require("moonloop")

---An environment variable. As in the SDKs, an empty one is not set.
---@param name string
---@return string?
return function(name)
  local value = moonloop.getenv(name)
  return value ~= "" and value or nil
end
