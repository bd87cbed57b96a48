-- Follows a scripts folder: saves in place, saves by rename, and a mounted ConfigMap's swap of links.
local files = require("host.files")
local native = require("host.native")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

---What a folder holds: an overlay, or why it has none.
---@class host.FolderContents
---@field overlay? host.Overlay
---@field error? string
---@field accept? string the version that its file `accept` names

---@class host.Folder
---@field path string
---@field events host.Mailbox
---@field watches host.Handle[]
---@field folders string[]
---@field contents host.FolderContents
local Folder = {}
Folder.__index = Folder

local M = {}

---A save is often several writes: wait for this much quiet, but no longer than PATIENCE in all.
local QUIET, PATIENCE = 0.025, 0.15
---For what gives no notice: network file systems, and a link to the folder itself that is moved.
local POLL = 3

---Watches before it reads, so that no change falls between the two.
---@return host.FolderContents
function Folder:read()
  local overlay, err, folders
  repeat
    local old, seen = self.watches, {}
    self.watches = {}
    for _, folder in ipairs(self.folders) do
      self.watches[#self.watches + 1] = not seen[folder] and native.watch_folder(folder, self.events) or nil
      seen[folder] = true
    end
    for _, watch in ipairs(old) do
      watch:close()
    end
    overlay, err, folders = sources.from_folder(self.path)
    local watched = tables.equal(folders, self.folders)
    self.folders = folders
  until watched
  local info = native.stat(self.path .. "/accept")
  local accept = info and info.type == "file" and files.read(self.path .. "/accept", 1024)
  return { overlay = overlay, error = err, accept = accept and accept:match("%x+") or nil }
end

---@param path string
---@return host.Folder
function M.open(path)
  local self = setmetatable({ path = path, events = native.mailbox(), watches = {}, folders = {} }, Folder)
  self.contents = self:read()
  return self
end

---Logs and swap files are no reason to look.
---@param name? string
---@return boolean
local function matters(name)
  return not name or name:find("%.lua$") ~= nil or name:find("^%.%.") ~= nil or not name:find("%.%w+~?$")
end

---Waits until the contents differ from those last returned.
---@async
---@return host.FolderContents
function Folder:next()
  while true do
    local due = native.monotonic() + POLL
    repeat
      local name = self.events:take(math.max(0, due - native.monotonic()))
    until matters(name)
    local deadline = native.monotonic() + PATIENCE
    repeat
      local more = self.events:take(QUIET)
    until not more or native.monotonic() > deadline
    local contents = self:read()
    if not tables.equal(contents, self.contents) then
      self.contents = contents
      return contents
    end
  end
end

return M
