-- One object that the webhooks' set-up, or the relay, follows and writes. A failed request raises a failure.
local api = require("supervisor.api")
local failure = require("supervisor.failure")
local json = require("moonloop.json")
local log = require("supervisor.log")
local native = require("supervisor.native")

---@class supervisor.Watched
---@field title string
---@field private engine supervisor.Engine
---@field private place supervisor.WatchedPlace
---@field private watch supervisor.Watch
---@field private last? { aim: string, at: number, repeats: integer } its latest write
---@field private replaced? string the version that that was made over, "" for none, until the watch moves on
local Watched = {}
Watched.__index = Watched

---@alias supervisor.WatchedPlace { kind: ml.Kind, namespace?: string, name: string, fields?: string }

---A write that someone keeps undoing is repeated at once this often, and then ever more slowly.
local FREE_REPEATS, LONGEST_PAUSE = 3, 300
---How long the watch has to show a write. One that changed nothing is never shown.
local LAG = 10

---@param object ml.Object?
---@return string
local function version_of(object)
  return object and object.metadata.resourceVersion or ""
end

---@param engine supervisor.Engine
---@param place supervisor.WatchedPlace
---@param changes supervisor.Mailbox
---@return supervisor.Watched
function Watched.new(engine, place, changes)
  local scope = { namespace = place.namespace, name = place.name }
  local watch = engine:watch({ kind = place.kind, scopes = { scope }, fields = place.fields }, changes)
  local title = ("the %s %s"):format(place.kind:match("%w+$"), place.name)
  return setmetatable({ engine = engine, place = place, watch = assert(watch), title = title }, Watched)
end

---Raises a failure until its watch has listed.
---@return ml.Object?
function Watched:get()
  local state = self.watch:state()
  failure.check(state.listed, ("cannot watch %s: %s"):format(self.title, state.trouble or "not listed yet"))
  return self:peek()
end

---@return ml.Object?
function Watched:peek()
  local object = self.watch:objects()[1]
  self.replaced = self.replaced == version_of(object) and self.replaced or nil
  return object
end

---Whether its watch has yet to list, or to fail.
---@return boolean
function Watched:pending()
  local state = self.watch:state()
  return not (state.listed or state.trouble)
end

---Writes, unless another writer has come first, of whom the watch will tell.
---@async
---@param method "POST"|"PUT"|"PATCH"|"DELETE"
---@param body table
---@return boolean written
function Watched:send(method, body)
  local place = self.place
  if method == "POST" or method == "PUT" then
    body.apiVersion, body.kind = place.kind:match("^(.*)/(.*)$")
  end
  local _, err = api.send(self.engine, {
    method = method,
    kind = place.kind,
    namespace = place.namespace,
    name = method ~= "POST" and place.name or nil,
    query = "fieldManager=moonloop",
    content_type = method == "PATCH" and "application/merge-patch+json" or "application/json",
    body = json.encode(body),
  })
  if err and err.status ~= 409 and (err.status ~= 404 or method == "POST") then
    error(failure.new(("cannot write %s: %s"):format(self.title, err.message)))
  end
  return not err
end

---As `send`, but it does not fight another writer, nor repeat a write that the watch has yet to show.
---@async
---@param method "POST"|"PUT"|"PATCH"|"DELETE"
---@param body table
---@param aim string what the write is for: the same again means that it was undone
---@return number wait the longest until it is worth asking again
function Watched:insist(method, body, aim)
  local now, last, version = native.monotonic(), self.last, version_of(self:peek())
  local repeats = last and last.aim == aim and now - last.at < 2 * LONGEST_PAUSE and last.repeats + 1 or 0
  local pause = repeats > FREE_REPEATS and math.min(2 ^ (repeats - FREE_REPEATS), LONGEST_PAUSE) or 0
  local wait = last and last.at + math.max(pause, repeats > 0 and self.replaced and LAG or 0) - now
  if wait and wait > 0 then
    return wait
  elseif self:send(method, body) then
    self.last, self.replaced = { aim = aim, at = now, repeats = repeats }, version
    if repeats == FREE_REPEATS then
      log.warn("another writer keeps undoing the webhooks' registration", { object = self.title })
    else
      log.info("webhooks registered", { object = self.title, method = method })
    end
  end
  return math.huge
end

return Watched
