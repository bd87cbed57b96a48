-- The user's scripts in a running process: a folder, with a ConfigMap laid over it. Each is edited,
-- judged and given a version by itself.
local log = require("host.log")
local native = require("host.native")
local sources = require("host.sources")

---@alias host.Layer "folder"|"configmap"

---@class host.Layers
---@field supervisor host.Supervisor
---@field folder? host.Folder
---@field running table<host.Layer, host.Overlay>
---@field busy? boolean
local Layers = {}
Layers.__index = Layers

local M = {}

---@param supervisor host.Supervisor
---@param folder? host.Folder
---@return host.Layers
function M.new(supervisor, folder)
  local running = { folder = folder and folder.contents.overlay or {}, configmap = {} }
  return setmetatable({ supervisor = supervisor, folder = folder, running = running }, Layers)
end

---The running scripts, with one layer replaced.
---@param layer host.Layer
---@param overlay host.Overlay
---@return host.Overlay
function Layers:with(layer, overlay)
  return sources.stack(
    layer == "folder" and overlay or self.running.folder,
    layer == "configmap" and overlay or self.running.configmap
  )
end

---Raises a failure, and starts nothing, if any controller does not load.
---@param configmap? host.Overlay
function Layers:start(configmap)
  self.supervisor:start(
    self:with("configmap", configmap or {}),
    sources.version(configmap or self.running.folder)
  )
  self.running.configmap = configmap or {}
end

---Waits its turn.
---@async
---@param layer host.Layer
---@param overlay host.Overlay
---@param options host.ReloadOptions
---@return host.Verdict
function Layers:reload(layer, overlay, options)
  while self.busy do
    native.sleep(0.005)
  end
  self.busy = true
  local verdict = self.supervisor:reload(self:with(layer, overlay), options)
  self.busy = false
  if verdict.accepted and not options.trial then
    self.running[layer] = overlay
  end
  return verdict
end

---@async
function Layers:follow_folder()
  local folder, supervisor = self.folder, self.supervisor
  while folder do
    local contents = folder:next()
    local version = contents.overlay and sources.version(contents.overlay)
    if not version then
      supervisor:record({
        version = "",
        accepted = false,
        controllers = supervisor.names,
        error = contents.error,
      })
    elseif version ~= sources.version(self.running.folder) then
      local options = { version = version, force = contents.accept == version }
      local verdict = self:reload("folder", contents.overlay, options)
      supervisor:record(verdict)
      if verdict.forceable then
        log.info(("to run these scripts all the same: echo %s > %s/accept"):format(version, folder.path))
      end
    end
  end
end

return M
