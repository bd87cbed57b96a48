---@meta moonloop.hash
-- Digests, in lower-case hex unless `{ raw = true }` asks for their bytes.

local M = {}

---@class ml.HashOptions
---@field raw? boolean

---@param text string
---@param options? ml.HashOptions
---@return string
function M.sha256(text, options) end

---@param text string
---@param options? ml.HashOptions
---@return string
function M.md5(text, options) end

---@param algorithm "sha256"|"sha512"|"sha1"|"md5"
---@param key string
---@param text string
---@param options? ml.HashOptions
---@return string
function M.hmac(algorithm, key, text, options) end

---64-bit FNV-1: 16 hex digits, or 8 bytes with the most significant first.
---@param text string
---@param options? ml.HashOptions
---@return string
function M.fnv1_64(text, options) end

---@param text string
---@return integer
function M.adler32(text) end

---A digest of any value that JSON can hold, which is the same in every release: the SHA-256 of
---`json.encode(value, { html = true })`.
---@param value any
---@param options? ml.HashOptions
---@return string
function M.table(value, options) end

return M
