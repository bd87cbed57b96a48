---@meta
-- The C bindings that both the host and the sandbox have: runtime/lua/common.c.

---@alias ml.internal.Level "debug"|"info"|"warn"|"error"

---@class ml.internal.Request
---@field method string
---@field kind? ml.Kind
---@field namespace? string
---@field name? string
---@field subresource? string
---@field query? string
---@field content_type? string
---@field body? string
---@field path? string in place of kind to query
---@field after_watches? boolean with `path`: fails unless the watches are current

---@class ml.internal.Event
---@field api_version string
---@field kind string
---@field namespace? string
---@field name string
---@field uid? string
---@field type string
---@field reason string
---@field message string
---@field component string

---@class ml.internal.common
local common = {}

---The text of a file built into the program, by its path in the source tree.
---@param path string
---@return string?
function common.builtin(path) end

---@param path string
---@return function?
function common.load_builtin(path) end

---@async
---@param seconds number
function common.sleep(seconds) end

---Runs each function as a task, and waits for all. The first to fail ends the rest.
---@async
---@param fns function[]
---@return string? error
function common.parallel(fns) end

---Follows links.
---@param path string
---@return { type: "file"|"folder"|"other", size: integer }?
---@return string? error
function common.stat(path) end

---@param level ml.internal.Level
---@param message string
---@param fields? string a JSON object
function common.log(level, message, fields) end

---@param level ml.internal.Level
---@return boolean
function common.log_enabled(level) end

---@param secret string
function common.add_secret(secret) end
