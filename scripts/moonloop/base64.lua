---@meta moonloop.base64

local M = {}

---@class ml.Base64Options
---@field url? boolean write - and _ for + and /
---@field padding? boolean false: leave out the final =

---@param bytes string
---@param options? ml.Base64Options
---@return string
function M.encode(bytes, options) end

---Takes either alphabet, with or without padding, and ignores line breaks.
---@param text string
---@return string? bytes
---@return ml.Error?
function M.decode(text) end

return M
