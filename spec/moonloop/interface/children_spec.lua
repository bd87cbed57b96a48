local json = require("moonloop.json")
local s = require("spec.moonloop.interface.support")
local CONFIG, SECRET, SERVICE, WIDGET = s.CONFIG, s.SECRET, s.SERVICE, s.WIDGET
local object, see, seen, names, wrote = s.object, s.see, s.seen, s.names, s.wrote

local function widget(spec)
  return object(WIDGET, "w", { spec = spec })
end

local function controlled_by(uid)
  return {
    ownerReferences = { { apiVersion = "v1", kind = "Pod", name = "p", uid = uid, controller = true } },
  }
end

-- Applies spec.data as each ConfigMap of spec.children, and prunes the rest.
local function start(spec, options, objects, entry)
  entry = entry or {}
  entry.kind = CONFIG
  return s.run({ owns = { entry } }, WIDGET, function(ctx, parent)
    for _, name in ipairs(parent.spec.children or { "child" }) do
      local _, outcome = ctx:apply(object(CONFIG, name, { data = parent.spec.data }), options)
      see(ctx, outcome)
    end
    ctx:prune(CONFIG)
  end, { objects = { widget(spec), objects } })
end

local function child(t)
  t:settle()
  return t:get(CONFIG, "shop", "child")
end

describe("ctx:apply", function()
  it("creates a child that its object controls, in one pass and one write", function()
    local t = start({ data = { a = "1" } })
    local uid = t:get(WIDGET, "shop", "w").metadata.uid
    assert.same({
      {
        apiVersion = "example.com/v1",
        kind = "Widget",
        name = "w",
        uid = uid,
        controller = true,
        blockOwnerDeletion = true,
      },
    }, child(t).metadata.ownerReferences)
    assert.same({ { "created" }, { "apply child" }, {} }, { seen(t), wrote(t), t.fetches })
  end)

  for cache, entry in pairs({
    whole = {},
    trimmed = { fields = { "data" } },
    metadata = { cache = "metadata" },
    none = { cache = false },
  }) do
    it("writes nothing at rest, with this cache: " .. cache, function()
      local t = start({ data = { a = "1" } }, nil, nil, entry)
      t.writes, t.logs = {}, {}
      t:reload()
      t:restart()
      assert.same({ { "unchanged", "unchanged" }, {} }, { seen(t), wrote(t) })
    end)
  end

  it("drops a field that it no longer wants, and keeps those of others", function()
    local t = start({ data = { a = "1", b = "2" } })
    t:patch(child(t), { data = { theirs = "3" } })
    t:apply(widget({ data = { a = "9" } }))
    assert.same({ a = "9", theirs = "3" }, child(t).data)
  end)

  it("repairs a change, a removal and a deletion", function()
    local t = start({ data = { a = "1" } })
    for _, damage in ipairs({ "other", json.null }) do
      t:patch(child(t), { data = { a = damage } })
      assert.same({ a = "1" }, child(t).data)
    end
    t:delete(child(t))
    assert.same({ a = "1" }, child(t).data)
    assert.same({ "created", "updated", "updated", "created" }, seen(t))
  end)

  it("folds stringData, so that a Secret comes to rest", function()
    local t = s.run({ owns = { SECRET } }, nil, function(ctx)
      ctx:apply(object(SECRET, "key", { stringData = { a = "text" } }))
    end)
    t:restart()
    assert.same({ { "apply key" }, { a = "dGV4dA==" } }, { wrote(t), t:get(SECRET, "shop", "key").data })
  end)

  it("sees its own write before the watch does", function()
    local t = s.run({ owns = { CONFIG } }, nil, function(ctx)
      ctx:apply(object(CONFIG, "child", { data = { n = tostring(os.time()) } }))
      see(ctx, { ctx:get(CONFIG, "shop", "child").data.n, names(ctx:list(CONFIG)) })
      ctx:delete(ctx:get(CONFIG, "shop", "child"))
      see(ctx, names(ctx:list(CONFIG)))
      ctx:requeue(1)
    end, { now = 100 })
    t.logs = {}
    local resume = t:pause_watches()
    t:advance(1)
    resume()
    assert.same({ { "101", { "child" } }, {} }, seen(t))
  end)

  it("leaves alone an object that is not its own", function()
    local t = start({ data = { a = "1" } }, nil, object(CONFIG, "child", { data = { a = "theirs" } }))
    t:expect_error("NotOwned")
    assert.same({ {}, { a = "theirs" } }, { wrote(t), child(t).data })
    t:delete(child(t))
    assert.same({ a = "1" }, child(t).data)
  end)

  it("leaves it alone even if the cache has not seen it", function()
    local t = start(
      { data = { a = "1" } },
      nil,
      object(CONFIG, "child", { data = { a = "theirs" } }),
      { labels = "ours" }
    )
    t:expect_error("NotOwned")
    assert.same({ a = "theirs" }, child(t).data)
  end)

  it("adopts an object that nobody controls, and no other", function()
    local t = start(
      { data = { a = "1" } },
      { adopt = true },
      object(CONFIG, "child", { data = { a = "theirs" } })
    )
    assert.subset({ data = { a = "1" }, metadata = { ownerReferences = { { name = "w" } } } }, child(t))
    start({}, { adopt = true }, object(CONFIG, "child", nil, controlled_by("other"))):expect_error("NotOwned")
  end)

  it("with owner = false adds no mark, and never prunes", function()
    local t = start(
      { data = { a = "1" } },
      { owner = false },
      object(CONFIG, "child", { data = { b = "2" } })
    )
    t:apply(widget({ children = json.array() }))
    assert.same({ { a = "1", b = "2" } }, { child(t).data, child(t).metadata.ownerReferences })
  end)

  it("gives the child to another owner when asked", function()
    local t = s.run({ owns = { CONFIG }, reads = { SERVICE } }, WIDGET, function(ctx)
      ctx:apply(object(CONFIG, "child"), { owner = ctx:get(SERVICE, "shop", "web") })
    end, { objects = { widget({}), object(SERVICE, "web") } })
    assert.subset({ { kind = "Service", name = "web" } }, child(t).metadata.ownerReferences)
  end)

  it("deletes a child in another namespace with its owner, also if that went while we were down", function()
    for _, down in ipairs({ false, true }) do
      local t = start({ children = { "bank/child" } })
      assert.is_nil(t:get(CONFIG, "bank", "child").metadata.ownerReferences)
      if down then
        t:stop()
      end
      t:delete(widget())
      t[down and "restart" or "settle"](t)
      assert.same({}, t:list(CONFIG))
    end
  end)

  it("raises what the server refuses", function()
    start({ data = { a = 1 } }):expect_error("data.a must be a string")
  end)

  describe("with exact", function()
    local EXACT = { exact = { "data", "metadata.labels" } }

    it("creates with an owner but no annotation", function()
      local t = start({ data = { a = "1" } }, EXACT)
      assert.same({ "create child" }, wrote(t))
      assert.same({ 1 }, { #child(t).metadata.ownerReferences, child(t).metadata.annotations })
    end)

    it("replaces those paths whole, and no others", function()
      local t = start({ data = { a = "1" } }, EXACT)
      t:patch(
        child(t),
        { data = { b = "2" }, metadata = { labels = { x = "y" }, annotations = { x = "y" } } }
      )
      local live = child(t)
      assert.same(
        { { a = "1" }, { x = "y" } },
        { live.data, live.metadata.annotations, live.metadata.labels }
      )
    end)

    it("takes over what another program wrote, with no write", function()
      local parent = widget({ data = { a = "1" } })
      parent.metadata.uid = "parent"
      local t = s.run({ owns = { CONFIG } }, WIDGET, function(ctx)
        ctx:apply(object(CONFIG, "child", { data = { a = "1" } }, { labels = {} }), EXACT)
      end, {
        objects = { parent, object(CONFIG, "child", { data = { a = "1" } }, controlled_by("parent")) },
      })
      assert.same({}, wrote(t))
    end)
  end)
end)

describe("ctx:prune", function()
  it("deletes only this object's children that were not applied", function()
    local others = { object(CONFIG, "free"), object(CONFIG, "theirs", nil, controlled_by("other")) }
    local t = start({ children = { "a", "b", "bank/c" } }, nil, others)
    t:apply(widget({ children = { "b" } }))
    t:settle()
    assert.same({ "b", "free", "theirs" }, names(t:list(CONFIG)))
  end)

  it("keeps to its labels, and returns what it deleted", function()
    local t = s.run({ owns = { CONFIG } }, WIDGET, function(ctx, parent)
      for _, name in ipairs(parent.spec.children or {}) do
        ctx:apply(object(CONFIG, name, nil, { labels = { group = name } }))
      end
      see(ctx, names(ctx:prune(CONFIG, { labels = "group=a" })))
    end, { objects = { widget({ children = { "a", "b" } }) } })
    t:apply(widget({}))
    assert.same({ { {}, { "a" } }, { "b" } }, { seen(t), names(t:list(CONFIG)) })
  end)

  it("deletes nothing after a failed apply", function()
    local t = s.run({ owns = { CONFIG } }, WIDGET, function(ctx, parent)
      ctx:try(ctx.apply, ctx, object(CONFIG, parent.spec.child))
      ctx:prune(CONFIG)
    end, { objects = { widget({ child = "old" }) } })
    t:fail({ verb = "apply" })
    t:apply(widget({ child = "new" }))
    t:settle()
    assert.same({ "old" }, names(t:list(CONFIG)))
  end)

  it("serves a singleton too", function()
    local t = s.run({ owns = { CONFIG }, reads = { SERVICE } }, nil, function(ctx)
      for service in ctx:each(SERVICE) do
        ctx:apply(object(CONFIG, service.metadata.name))
      end
      ctx:prune(CONFIG)
    end, { objects = { object(SERVICE, "a"), object(SERVICE, "b") } })
    t:delete(object(SERVICE, "a"))
    t:settle()
    assert.same({ "b" }, names(t:list(CONFIG)))
  end)
end)
