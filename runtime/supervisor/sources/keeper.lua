-- Keeps the layer of a folder, or of --config: judges each save, and sees that a restart honours the verdict.
local gauges = require("supervisor.gauges")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local log = require("supervisor.log")
local memory = require("supervisor.sources.memory")
local native = require("supervisor.native")
local verdicts = require("supervisor.reload.verdict")

---@class supervisor.FileKeeper: supervisor.Keeper
---@field private layers supervisor.Layers
---@field private layer supervisor.Layer
---@field private watcher supervisor.Watcher
---@field private refused { id: string, error: string }[]
---@field private stored? string a digest of what was last written
---@field private warned? boolean
---@field private retry? { verdict: supervisor.Verdict, since: number }
local Keeper = {}
Keeper.__index = Keeper

local MAX_REFUSED = 32

---@private
---@param id string
---@return { id: string, error: string }? refusal
function Keeper:forget_refusal(id)
  for i, refusal in ipairs(self.refused) do
    if refusal.id == id then
      return table.remove(self.refused, i)
    end
  end
end

---@private
---@param id string
function Keeper:say_how_to_force(id)
  local how = self.layer == "folder" and "to run these scripts all the same: echo %s > %s/accept"
    or "to use these settings all the same, add the line `.accept: %s` to %s"
  log.info(how:format(id, self.watcher.path))
end

---@private
function Keeper:show_refusal()
  local saved = self.watcher.contents.revision
  gauges.show_refusal(self.layer, not saved or saved.id ~= self.layers.running[self.layer].id)
end

---Sets the layer to what it is to start on.
---@param layers supervisor.Layers
---@param layer supervisor.Layer
---@param watcher supervisor.Watcher whose contents are sound
---@return supervisor.FileKeeper
function Keeper.new(layers, layer, watcher)
  local revision = assert(watcher.contents.revision)
  local known = layers.supervisor.dry_run and { terms = {}, refused = {} } or memory.read(watcher.path)
  local self =
    setmetatable({ layers = layers, layer = layer, watcher = watcher, refused = known.refused }, Keeper)
  local refusal, force = self:forget_refusal(revision.id), watcher.contents.accept == revision.id
  if refusal and not force then
    table.insert(self.refused, refusal)
    local fields =
      { path = watcher.path, refused = revision.id, running = known.accepted.id, error = refusal.error }
    log.error("starting on the last accepted version, since this one was refused or rolled back", fields)
    self:say_how_to_force(revision.id)
    revision, force = known.accepted, false
  end
  layers.running[layer], layers.proven[layer], layers.keepers[layer] =
    revision, known.proven or revision, self
  if layers:on_probation(layer) then
    local terms = assert(known.accepted).id == layers.running[layer].id and known.terms or {}
    layers.resumed[layer] = { force = terms.force or force, deleted = terms.deleted }
  end
  self:show_refusal()
  return self
end

---@return string path
---@return supervisor.Contents contents what it holds
---@return string? error why that was refused or rolled back
function Keeper:wanted()
  local contents, why = self.watcher.contents, nil
  for _, refusal in ipairs(self.refused) do
    why = contents.revision and refusal.id == contents.revision.id and refusal.error or why
  end
  return self.watcher.path, contents, why
end

function Keeper:changed()
  local layers = self.layers
  local running, proven = layers.running[self.layer], layers.proven[self.layer]
  local progress = layers:on_probation(self.layer) and layers.supervisor.probations:progress()
  local terms = progress and { force = layers.terms.force, deleted = progress.deleted } or {}
  local digest = hash.md5(json.encode({ running.id, proven.id, terms, json.array(self.refused) }))
  if layers.supervisor.dry_run or digest == self.stored then
    return
  end
  local err = memory.write(
    self.watcher.path,
    { accepted = running, proven = proven, terms = terms, refused = self.refused }
  )
  if err and not self.warned then
    log.warn(
      "refusals cannot be remembered, so a restart will run whatever is saved",
      { path = self.watcher.path, error = err }
    )
  end
  self.stored, self.warned = digest, err ~= nil
end

---@param verdict supervisor.Verdict
function Keeper:conclude(verdict)
  self:forget_refusal(verdict.id)
  if not verdict.accepted and verdict.id ~= "" and verdict.id ~= self.layers.running[self.layer].id then
    table.insert(self.refused, { id = verdict.id, error = verdicts.storable(tostring(verdict.error)) })
  end
  if #self.refused > MAX_REFUSED then
    table.remove(self.refused, 1)
  end
  self:changed()
  self:show_refusal()
  verdicts.announce(verdict)
  if verdict.forceable then
    self:say_how_to_force(verdict.id)
  end
end
Keeper.rolled_back = Keeper.conclude

---Waits for the next save, or the time to try a refused one again, and judges it.
---@async
function Keeper:follow()
  local layers, retry = self.layers, self.retry
  local saved =
    self.watcher:next(retry and verdicts.retry_in(retry.verdict, native.monotonic() - retry.since))
  local contents = saved or self.watcher.contents
  local revision, verdict = contents.revision, nil
  local force = revision and contents.accept == revision.id or nil
  self.retry = nil
  if not revision then
    verdict = verdicts.new({ version = "", digest = "", id = "" }, contents.error, layers.supervisor.names)
  elseif
    revision.id ~= layers.running[self.layer].id
    or force and layers:on_probation(self.layer) and not layers.terms.force
  then
    verdict = layers:edit(self.layer, revision, { rehearse = not force, terms = { force = force } })
  end
  self:show_refusal()
  if verdict and verdict.retry then
    self.retry = not saved and retry or { verdict = verdict, since = native.monotonic() }
  end
  if verdict and (saved or not verdict.retry) and not layers.supervisor.stopping then
    self:conclude(verdict)
  end
end

return Keeper
