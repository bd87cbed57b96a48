---@meta moonloop.internal.time

local M = {}

---@param text string RFC 3339
---@return number? seconds
function M.parse(text) end

return M
