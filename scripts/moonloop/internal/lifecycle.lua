-- One pass: decides whether its object is to be reconciled, finalized or released.
local access = require("moonloop.internal.access")
local api = require("moonloop.internal.api")
local blame = require("moonloop.internal.blame")
local children = require("moonloop.internal.children")
local context = require("moonloop.internal.context")
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local finalizers = require("moonloop.internal.finalizers")
local reads = require("moonloop.internal.reads")
local secrets = require("moonloop.internal.secrets")
local selector = require("moonloop.selector")

local M = {}

-- As ml_outcome and ml_level number them.
local OK, ERROR, TERMINAL, INCONCLUSIVE = 0, 1, 2, 3
local LEVELS = { debug = 0, info = 1, warn = 2, error = 3 }
---Losing a race is routine, until it keeps happening.
local QUIET_CONFLICTS = 3

---Runs `finalize`, and then lets the object go, unless that asked to run again.
---@async
---@param ctx ml.internal.Context
---@param finalize async fun(ctx: ml.Context, object: ml.Object)
---@param object ml.Object
local function let_go(ctx, finalize, object)
  local reconciler = ctx._reconciler
  local held = finalizers.has(object, reconciler.finalizer)
  core.probe(nil)
  finalize(ctx, reads.tidy(object) --[[@as ml.Object]])
  if held and not ctx._requeued and (ctx._ours or not reconciler.shared_finalizer) then
    finalizers.set(ctx, reconciler.finalizer, false)
  end
end

---Children are marked with their owner, not with a reconciler, so they stay while any has the owner.
---@param releasing ml.internal.Reconciler
---@param object ml.Object
---@return boolean
local function claimed_by_another(releasing, object)
  local meta = object.metadata
  for _, name in ipairs(controller.declared) do
    local other = controller.reconcilers[name]
    local covers = other ~= releasing
      and other.reconcile
      and other.kind == releasing.kind
      and access.admits(other.namespaces, meta.namespace)
      and access.admits(other.names, meta.name)
      and selector.matches(other.labels, meta.labels)
    if covers and (not other.when or other.when(object, controller.settings)) then
      return true
    end
  end
  return false
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object
---@param was_ours boolean as far as this process knows
local function release(ctx, object, was_ours)
  local reconciler = ctx._reconciler
  local held = not reconciler.shared_finalizer and finalizers.has(object, reconciler.finalizer)
  core.probe(nil)
  if reconciler.release then
    if was_ours or held or children.exist(ctx) then
      let_go(ctx, reconciler.release, object)
    end
  elseif not reconciler.shared_finalizer then
    ---@async
    let_go(ctx, function()
      if held then
        reconciler.finalize(ctx, object)
      end
      if not ctx._requeued and not claimed_by_another(reconciler, object) then
        children.release(ctx, was_ours or held)
      end
    end, object)
  end
  core.set_ours(was_ours and ctx._requeued)
end

---A watch with a selector reports leaving it as a deletion, so only the server can tell them apart.
---@async
---@param ctx ml.internal.Context
---@param last_seen ml.Object
---@return ml.Object? object if it still exists
local function survivor(ctx, last_seen)
  local reconciler, meta = ctx._reconciler, last_seen.metadata
  local cares = reconciler.gone or reconciler.release or reconciler.finalizer or controller.owned[1]
  if reconciler.builtin or not (reconciler.labels and cares) then
    return nil
  end
  local object = api.get(controller.kinds[reconciler.kind], meta.namespace, meta.name)
  return object and object.metadata.uid == meta.uid and object or nil
end

---@async
---@param ctx ml.internal.Context
---@param last_seen ml.Object
---@param was_ours boolean
local function depart(ctx, last_seen, was_ours)
  local reconciler = ctx._reconciler
  context.aim(ctx, last_seen)
  core.probe(nil)
  local object = survivor(ctx, last_seen)
  if object and selector.matches(reconciler.labels, object.metadata.labels) then
    -- It has come back already, and the watch is about to say so.
    return core.keep()
  elseif object and reconciler.reconcile then
    release(ctx, object, was_ours)
  else
    core.set_ours(false)
  end
  if reconciler.gone and not ctx._requeued then
    local ok, raised =
      xpcall(reconciler.gone, blame.handler, ctx, reads.tidy(last_seen), object and "unmatched" or "deleted")
    if not ok then
      ctx.log:error("gone failed, and is not tried again", { error = blame.describe(raised) })
    end
  end
end

---While the garbage collector is taking the children away, making them again would fight it.
---@param object ml.Object
---@return boolean
local function being_collected(object)
  return controller.owned[1] ~= nil
    and (finalizers.has(object, "foregroundDeletion") or finalizers.has(object, "orphan"))
end

---@async
---@param ctx ml.internal.Context
---@param object ml.Object?
---@param was_ours boolean
local function attend(ctx, object, was_ours)
  local reconciler = ctx._reconciler
  for _, retired in ipairs(reconciler.retired_finalizers) do
    if object and finalizers.has(object, retired) then
      object = finalizers.set(ctx, retired, false)
    end
  end
  if not object then
    return
  end
  ctx._ours = not reconciler.when or reconciler.when(object, controller.settings) and true or false
  if not ctx._ours then
    return release(ctx, object, was_ours)
  end
  core.set_ours(true)
  local deleting, held = object.metadata.deletionTimestamp, finalizers.has(object, reconciler.finalizer)
  if deleting and held then
    let_go(ctx, reconciler.finalize, object)
  elseif deleting and (reconciler.finalizer or being_collected(object)) then
    core.probe(nil)
  elseif reconciler.finalizer and not held then
    if reconciler.before_finalizer then
      reconciler.before_finalizer(ctx, reads.tidy(object))
    end
    -- It may have changed meanwhile, so it is judged afresh.
    return attend(ctx, finalizers.set(ctx, reconciler.finalizer, true), true)
  else
    reconciler.reconcile(ctx, reconciler.builtin and object or reads.tidy(object))
  end
end

---@async
---@param ctx ml.internal.Context
---@param was_ours boolean
---@param object ml.Object?
---@param partial boolean
---@param last_seen ml.Object?
local function converge(ctx, was_ours, object, partial, last_seen)
  local reconciler = ctx._reconciler
  if not reconciler.kind then
    reconciler.reconcile(ctx)
    return
  end
  if last_seen then
    depart(ctx, last_seen, was_ours)
  end
  if not reconciler.reconcile then
    return
  elseif object and partial then
    object = reads.body(controller.kinds[reconciler.kind], object)
  end
  if object then
    context.aim(ctx, secrets.notice(object))
    attend(ctx, object, was_ours and not last_seen)
  end
end

---@param ctx ml.internal.Context
---@param raised any
---@return integer outcome
---@return string? message
---@return integer? level
---@return boolean? overran
---@return boolean? outage
local function judge(ctx, raised)
  local reason, message = errors.reason(raised), blame.describe(raised)
  local entry_point = assert(ctx._reconciler.reconcile or ctx._reconciler.gone)
  if message == "not enough memory" then
    collectgarbage()
    return ERROR,
      blame.definition(entry_point) .. "the controller's memory limit was reached",
      LEVELS.error,
      true
  elseif ctx._uncertain or reason == "HeldBack" then
    return INCONCLUSIVE
  elseif reason == "Interrupted" then
    core.keep()
    return OK
  elseif not blame.has_line(message) and not ctx._reconciler.builtin then
    message = blame.definition(entry_point) .. message
  end
  local routine = reason == "NotLeader" or reason == "Conflict" and ctx.failures < QUIET_CONFLICTS
  local level = reason and LEVELS[raised.level] or routine and LEVELS.debug or LEVELS.error
  return type(raised) == "table" and raised.terminal and TERMINAL or ERROR,
    message,
    level,
    false,
    api.is_outage(raised)
end

---@async
---@return integer outcome
---@return string? message
---@return integer? level
---@return boolean? overran
---@return boolean? outage
function M.run()
  local name, failures, was_ours, object, partial, last_seen = core.inputs()
  local ctx = context.new(controller.reconcilers[name], failures)
  local ok, raised = xpcall(converge, blame.handler, ctx, was_ours, object, partial, last_seen)
  ctx._ended = true
  if ok then
    return OK
  end
  return judge(ctx, raised)
end

return M
