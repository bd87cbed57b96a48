---@meta moonloop.internal.yaml

local M = {}

---@param text string
---@return any[]? documents
---@return ml.Error?
function M.decode(text) end

return M
