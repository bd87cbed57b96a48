local json = require("moonloop.json")
local s = require("spec.moonloop.interface.support")
local CONFIG, WIDGET = s.CONFIG, s.WIDGET
local object, see, seen, names, wrote = s.object, s.see, s.seen, s.names, s.wrote

local FINALIZER = "example.com/clean-up"

local function widget(spec, metadata)
  return object(WIDGET, "w", { spec = spec or { ours = true } }, metadata)
end

local function is_ours(live)
  return live.spec.ours
end

local function finalize(ctx, live)
  see(ctx, "finalize")
  assert(not live.spec.stuck, "cannot clean up")
  if live.spec.slow then
    ctx:requeue(5)
  end
end

local function gone(ctx, last_seen, why)
  see(ctx, last_seen.metadata.name .. " " .. why)
end

local function start(keys, objects, options)
  keys.kind, keys.finalize = WIDGET, keys.finalizer and finalize
  function keys.reconcile(ctx)
    see(ctx, "reconcile")
    ctx:apply(object(CONFIG, "child"))
  end
  options = options or {}
  options.objects = objects or { widget() }
  return s.start({ owns = { CONFIG }, reconcilers = { keys } }, options)
end

local function finalizers(t)
  t:settle()
  return (t:get(WIDGET, "shop", "w") or { metadata = { finalizers = "gone" } }).metadata.finalizers
end

describe("a finalizer", function()
  it("is added before the first reconcile, and removed once finalize succeeds", function()
    local t = start({ finalizer = FINALIZER })
    assert.same({ { FINALIZER }, { "patch w", "apply child" } }, { finalizers(t), wrote(t) })
    t:delete(widget())
    assert.same({ "gone", { "reconcile", "finalize" } }, { finalizers(t), seen(t) })
  end)

  it("is put off for as long as before_finalizer raises", function()
    local function before_finalizer(_, live)
      assert(not live.spec.early, "too early")
    end
    local keys = { finalizer = FINALIZER, before_finalizer = before_finalizer }
    local t = start(keys, { widget({ early = true }) }, { allow_errors = { "too early" } })
    assert.same({}, wrote(t))
    t:apply(widget({}))
    assert.same({ { FINALIZER }, { "reconcile" } }, { finalizers(t), seen(t) })
  end)

  it("must be declared for before_finalizer", function()
    assert.error_matches(function()
      start({ before_finalizer = is_ours })
    end, "before_finalizer needs a finalizer")
  end)

  it("stays while finalize fails or asks to run again", function()
    local t = start({ finalizer = FINALIZER }, { widget({ stuck = true }) })
    t:expect_error("cannot clean up")
    t:delete(widget())
    assert.same({ FINALIZER }, finalizers(t))
    t:apply(widget({ slow = true }))
    t:advance(20)
    assert.same({ FINALIZER }, finalizers(t))
    t:apply(widget({}))
    assert.equal("gone", finalizers(t))
  end)

  it("leaves other finalizers, and is not added to what is being deleted", function()
    local t = start({ finalizer = FINALIZER }, { widget(nil, { finalizers = { "a.b/theirs" } }) })
    t:delete(widget())
    assert.same({ "a.b/theirs" }, finalizers(t))
    t.logs = {}
    t:restart()
    assert.same({ { "a.b/theirs" }, {} }, { finalizers(t), seen(t) })
  end)

  it("runs finalize for a deletion that came while we were down", function()
    local t = start({ finalizer = FINALIZER })
    t:stop()
    t:delete(widget())
    t:restart()
    assert.same({ "gone", { "reconcile", "finalize" } }, { finalizers(t), seen(t) })
  end)

  it("sends the Events asked for", function()
    local events = { added = "Added", removed = "Removed", add_failed = "NoAdd", remove_failed = "NoRemove" }
    local fault = { verb = "patch", times = 1 }
    local t = start({ finalizer = FINALIZER, finalizer_events = events }, nil, { fail = { fault } })
    t:advance(1)
    t:fail(fault)
    t:delete(widget())
    t:advance(1)
    assert.subset({
      { type = "Warning", reason = "NoAdd" },
      { type = "Normal", reason = "Added" },
      { type = "Warning", reason = "NoRemove" },
      { type = "Normal", reason = "Removed" },
    }, t.events)
  end)

  it("is removed once retired", function()
    local t = start(
      { retired_finalizers = { FINALIZER } },
      { widget(nil, { finalizers = { FINALIZER, "a.b/c" } }) }
    )
    assert.same({ { "a.b/c" }, { "reconcile" } }, { finalizers(t), seen(t) })
  end)
end)

describe("an object that is not ours", function()
  it("is not touched", function()
    local t = start({ when = is_ours, finalizer = FINALIZER }, { widget({ ours = false }) })
    assert.same({ {}, {} }, { seen(t), wrote(t) })
  end)

  it("is finalized, and loses its children, when `when` turns false", function()
    for _, down in ipairs({ false, true }) do
      local t = start({ when = is_ours, finalizer = FINALIZER })
      if down then
        t:stop()
      end
      t:apply(widget({ ours = false }))
      t[down and "restart" or "settle"](t)
      assert.same({ { "reconcile", "finalize" }, {} }, { seen(t), t:list(CONFIG), finalizers(t) })
    end
  end)

  it("keeps its children while another reconciler has it", function()
    local function reconcile(ctx)
      ctx:apply(object(CONFIG, "child"))
    end
    local function is_not_ours(live)
      return live.spec.ours == false
    end
    local t = s.start({
      owns = { CONFIG },
      reconcilers = {
        { kind = WIDGET, when = is_ours, reconcile = reconcile },
        { kind = WIDGET, when = is_not_ours, reconcile = reconcile },
      },
    }, { objects = { widget() } })
    assert.same({ "apply child" }, wrote(t))
    t:apply(widget({ ours = false }))
    assert.same({}, wrote(t))
    t:apply(widget({}))
    t:settle()
    assert.same({}, t:list(CONFIG))
  end)

  it("costs no pass until it goes, under a reconciler that has only `gone`", function()
    local t = s.start({ reconcilers = { { kind = WIDGET, gone = gone } } }, { objects = { widget() } })
    t:apply(widget({ changed = true }))
    assert.same({ {}, 0 }, { seen(t), #t.passes })
    t:delete(widget())
    t:apply(widget())
    assert.same({ "w deleted" }, seen(t))
    t:reload()
    t:delete(widget())
    assert.same({ { "w deleted" }, 2 }, { seen(t), #t.passes })
  end)

  it("is released when it leaves the labels", function()
    local t = start(
      { labels = "ours", finalizer = FINALIZER, gone = gone },
      { widget(nil, { labels = { ours = "" } }) }
    )
    t:patch(widget(), { metadata = { labels = json.null } })
    assert.same(
      { { "reconcile", "finalize", "w unmatched" }, {} },
      { seen(t), t:list(CONFIG), finalizers(t) }
    )
  end)

  it("is left to our own release, if there is one", function()
    local t = start({
      when = is_ours,
      finalizer = FINALIZER,
      release = function(ctx)
        see(ctx, "release")
      end,
    })
    t:apply(widget({ ours = false }))
    assert.same({ { "reconcile", "release" }, { "child" } }, { seen(t), names(t:list(CONFIG)) })
  end)

  it("keeps a shared finalizer and its children", function()
    local t = start({ when = is_ours, finalizer = FINALIZER, shared_finalizer = true })
    t:apply(widget({ ours = false }))
    t:settle()
    t:delete(widget())
    assert.same(
      { { FINALIZER }, { "reconcile" }, { "child" } },
      { finalizers(t), seen(t), names(t:list(CONFIG)) }
    )
  end)

  it("is not released by narrowing the watch", function()
    local t = start({ finalizer = FINALIZER })
    t:reload({ namespaces = { "bank" } })
    assert.same({ { FINALIZER }, { "child" } }, { finalizers(t), names(t:list(CONFIG)) })
  end)
end)

describe("gone", function()
  it("hears of a deletion, also when the name is used again at once", function()
    local t = start({ gone = gone })
    t:delete(widget())
    t:apply(widget())
    assert.same({ "reconcile", "w deleted", "reconcile" }, seen(t))
    t:delete(widget())
    assert.same({ "w deleted" }, seen(t))
  end)
end)

describe("leadership", function()
  it("holds back every reconciler but those with leader = false", function()
    local function reconcile(ctx)
      ctx:apply(object(CONFIG, "child"), { owner = false })
    end
    local function everywhere(ctx)
      see(ctx, "everywhere")
    end
    local reconcilers = { { reconcile = reconcile }, { reconcile = everywhere, leader = false } }
    local t = s.start({ owns = { CONFIG }, reconcilers = reconcilers }, { leader = false })
    assert.same({ { "everywhere" }, {} }, { seen(t), wrote(t) })
    t:set_leader(true)
    assert.same({ {}, { "apply child" } }, { seen(t), wrote(t) })
  end)

  it("in doubt, stops a running pass from changing anything", function()
    local t = s.run({ owns = { CONFIG } }, nil, function(ctx)
      ctx:http({ url = "http://slow" })
      see(ctx, select(2, ctx:try(ctx.apply, ctx, object(CONFIG, "child"))).reason)
      see(ctx, select(2, ctx:http({ method = "PUT", url = "http://fast" })).reason)
      see(ctx, ctx:http({ method = "POST", url = "http://fast", readonly = true }).status)
    end, {
      http = function(request, exchange)
        return request.url == "http://fast" and {} or exchange:hold()
      end,
    })
    t:set_leader(false)
    t:advance(30)
    assert.same({ { "NotLeader", "NotLeader", 200 }, {} }, { seen(t), wrote(t) })
  end)
end)

describe("stop", function()
  it("runs at shutdown after the passes have ended, and not at a reload", function()
    local function reconcile(ctx)
      see(ctx, select(2, ctx:http({ url = "http://poll", interruptible = true })).reason)
    end
    local function stop(ctx)
      see(ctx, "stop")
    end
    local t = s.start({ reconcilers = { { reconcile = reconcile } }, stop = stop }, {
      http = function(_, exchange)
        exchange:hold()
      end,
    })
    t:reload()
    assert.same({ "Interrupted" }, seen(t))
    t:stop()
    assert.same({ "Interrupted", "stop" }, seen(t))
  end)
end)

describe("a reload", function()
  local function version(text)
    return {
      reconcilers = {
        {
          kind = WIDGET,
          reconcile = function(ctx)
            see(ctx, { text, ctx.store:get("last") })
            ctx.store:set("last", text)
          end,
        },
      },
    }
  end

  it("runs every key on the new scripts, and keeps the store, unlike a restart", function()
    local t = s.start(version("one"), { objects = { widget() } })
    t:reload({ modules = { sample = version("two") } })
    t:restart()
    assert.same({ { "one" }, { "two", "one" }, { "two" } }, seen(t))
  end)

  it("that fails leaves the old scripts running", function()
    local t = s.start(version("one"))
    assert.error_matches(function()
      t:reload({ modules = { sample = "return {" } })
    end, "sample.lua:1:")
    t:apply(widget())
    assert.same({ { "one" } }, seen(t))
  end)
end)
