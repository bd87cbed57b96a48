local s = require("spec.moonloop.interface.support")
local WIDGET = s.WIDGET
local object, see, seen = s.object, s.see, s.seen

local function widget(name, spec)
  return object(WIDGET, name, { spec = spec })
end

-- Each Widget does what its spec says, and a singleton shows what `read` gives.
local function start(read, objects, track)
  local function publish(ctx, live)
    local spec = live.spec
    if spec.size then
      ctx:publish("sizes", spec.size)
    end
    if spec.call then
      ctx[spec.call](ctx, spec.argument)
    end
    assert(not spec.fail, "asked to fail")
  end
  local function total(ctx)
    see(ctx, { ctx[read](ctx, "sizes", { from = "widget", track = track }) })
  end
  local reconcilers = { { kind = WIDGET, reconcile = publish }, { reconcile = total } }
  return s.start({ reconcilers = reconcilers }, { objects = objects, allow_errors = { "asked to fail" } })
end

local function latest(t)
  return table.remove(seen(t))
end

describe("facts", function()
  local t

  local function change(spec)
    t:apply(widget("a", spec))
    return latest(t)
  end

  before_each(function()
    t = start("collect", { widget("b", { size = 2 }), widget("a", { size = 1 }) })
    assert.same({ { 1, 2 }, true }, latest(t))
  end)

  it("wake their readers when they change, and only then", function()
    assert.is_nil(change({ size = 1, other = true }))
    assert.same({ { 5, 2 }, true }, change({ size = 5 }))
  end)

  it("go with their object, or when a pass does not publish them again", function()
    assert.same({ { 2 }, true }, change({}))
    t:delete(widget("b"))
    assert.same({ {}, true }, latest(t))
  end)

  it("outlive a failed pass, and take effect in one", function()
    assert.is_nil(change({ fail = true }))
    assert.same({ 7, 2 }, change({ size = 7, fail = true })[1])
  end)

  it("stay with keep", function()
    assert.is_nil(change({ call = "keep", argument = "sizes" }))
    assert.is_nil(change({ call = "keep" }))
    assert.same({ 2 }, change({ call = "keep", argument = "other" })[1])
  end)

  it("go at once with retract", function()
    assert.same({ 2 }, change({ call = "retract", argument = "sizes", fail = true })[1])
  end)

  it("go at once with a final report", function()
    assert.same({ 2 }, change({ call = "reported", argument = { final = true }, fail = true })[1])
  end)

  it("wake no reader with track = false", function()
    t = start("collect", { widget("a", { size = 1 }) }, false)
    seen(t)
    assert.is_nil(change({ size = 5 }))
  end)

  it("outlive a reload, but are incomplete until each key has run on the new scripts", function()
    change({ fail = true })
    t:reload()
    assert.same({ { 1, 2 }, false }, latest(t))
  end)
end)

describe("a set of facts", function()
  it("is complete once every key has succeeded", function()
    local t = start("collect", { widget("a", { size = 1, fail = true }) })
    assert.same({ { 1 }, false }, latest(t))
    t:apply(widget("a", { size = 1 }))
    assert.same({ { { 1 }, true } }, seen(t))
  end)

  it("is complete once a failing key has reported, or is gone", function()
    local t =
      start("collect", { widget("a", { call = "reported", fail = true }), widget("b", { fail = true }) })
    assert.same({ {}, false }, latest(t))
    t:delete(widget("b"))
    assert.same({ {}, true }, latest(t))
  end)

  it("can be counted, which wakes only for a new number", function()
    local t = start("count", { widget("a", { size = 1 }) })
    assert.same({ 1, true }, latest(t))
    t:apply(widget("a", { size = 2 }))
    assert.same({}, seen(t))
    t:apply(widget("b", { size = 2 }))
    assert.same({ 2, true }, latest(t))
  end)
end)
