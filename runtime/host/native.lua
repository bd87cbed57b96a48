---@meta host.native
-- The C bindings of the host state: runtime/lua/common.c and host*.c.

---@class host.native: ml.internal.common
---@field version string
local native = {}

---@return string[]
function native.builtin_paths() end

---Calls `fn` soon, as a task of its own. An error that escapes it ends the process.
---@param fn async fun(...)
function native.spawn(fn, ...) end

---@return number seconds
function native.monotonic() end

---Something in C that lives until it is closed or collected.
---@class host.Handle
---@field close fun(self: host.Handle)

---A queue of texts, with one reader at a time.
---@class host.Mailbox: host.Handle
---@field put fun(self: host.Mailbox, text: string)
---@field poll fun(self: host.Mailbox): string? never waits
---@field take async fun(self: host.Mailbox, timeout?: number): string? nil on a timeout

---@return host.Mailbox
function native.mailbox() end

---Puts the signal's name in the mailbox whenever it arrives.
---@param name "SIGINT"|"SIGTERM"
---@param mailbox host.Mailbox
---@return host.Handle
function native.signal(name, mailbox) end

---@param path string
---@return string?
---@return string? error
function native.realpath(path) end

---@param path string
---@return string[]? names in no order
---@return string? error
function native.scandir(path) end

---One that exists is no error.
---@param path string
---@return true?
---@return string? error
function native.mkdir(path) end

---Puts the name of each entry that changes in the mailbox.
---@param path string
---@param mailbox host.Mailbox
---@return host.Handle?
---@return string? error
function native.watch_folder(path, mailbox) end

---@return string
function native.hostname() end

---@return string bytes sixteen of them
function native.random() end

---@param descriptor integer
---@return boolean
function native.isatty(descriptor) end

---@param level ml.internal.Level
---@param json boolean
function native.configure_log(level, json) end

---@param text string
---@return string
function native.redact(text) end

---@param kind "live"|"ready"
---@param check string
---@param problem? string nil when it is healthy
function native.set_health(kind, check, problem) end

return native
