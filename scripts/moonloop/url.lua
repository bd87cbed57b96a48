---@meta moonloop.url

local M = {}

---@class ml.EscapeOptions
---@field keep? string more characters to leave as they are, such as "/" in a path

---Percent-encodes every byte but letters, digits and `-._~`.
---@param text string
---@param options? ml.EscapeOptions
---@return string
function M.escape(text, options) end

return M
