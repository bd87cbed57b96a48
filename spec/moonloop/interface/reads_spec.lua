local s = require("spec.moonloop.interface.support")
local CONFIG, SECRET, SERVICE, WIDGET = s.CONFIG, s.SECRET, s.SERVICE, s.WIDGET
local object, see, seen, names = s.object, s.see, s.seen, s.names

local function config(name, data, labels)
  return object(CONFIG, name, { data = data }, { labels = labels })
end

describe("ctx:get", function()
  local function start(entry, options, objects)
    entry.kind = CONFIG
    return s.run({ reads = { entry } }, nil, function(ctx)
      see(ctx, (ctx:get(CONFIG, "shop", "flags", options) or { data = "absent" }).data)
    end, { objects = objects or { config("flags", { a = "1", b = "1" }) } })
  end

  it("runs again when the object appears, changes or goes, and for no other", function()
    local t = start({}, nil, {})
    assert.same({ "absent" }, seen(t))
    t:apply(config("flags", { a = "1" }))
    assert.same({ { a = "1" } }, seen(t))
    t:apply({ config("other", { a = "2" }), config("bank/flags", { a = "2" }) })
    assert.same({}, seen(t))
    t:apply(config("flags", { a = "2" }))
    assert.same({ { a = "2" } }, seen(t))
    t:delete(config("flags"))
    assert.same({ "absent" }, seen(t))
    assert.same({}, t.fetches)
  end)

  local only_a = { "data.a" }
  for where, case in pairs({ entry = { { fields = only_a } }, read = { {}, { fields = only_a } } }) do
    it("returns, and wakes for, only the fields of its " .. where, function()
      local t = start(case[1], case[2])
      assert.same({ { a = "1" } }, seen(t))
      t:apply(config("flags", { a = "1", b = "2" }))
      assert.same({}, seen(t))
      t:apply(config("flags", { a = "2", b = "2" }))
      assert.same({ { a = "2" } }, seen(t))
    end)
  end

  it("does not wake with track = false", function()
    local t = start({}, { track = false })
    t:apply(config("flags", { a = "2" }))
    assert.same({ { a = "1", b = "1" } }, seen(t))
  end)

  it("sees only what the entry's labels select", function()
    local t = start({ labels = { tier = "web" } })
    t:apply(config("flags", { a = "1" }, { tier = "web" }))
    assert.same({ "absent", { a = "1" } }, seen(t))
  end)

  it('fetches a body once for each version with cache = "metadata"', function()
    local t = start({ cache = "metadata" })
    t:apply(config("other", { a = "2" }))
    t:reload()
    assert.equal(1, #t.fetches)
    t.logs = {}
    t:apply(config("flags", { a = "2" }))
    assert.same({ { a = "2" } }, seen(t))
    assert.equal(2, #t.fetches)
  end)

  it("asks the server, and does not wake, with cache = false", function()
    local t = start({ cache = false })
    t:apply(config("flags", { a = "2" }))
    assert.same({ { a = "1", b = "1" } }, seen(t))
    assert.subset({ { verb = "get", name = "flags" } }, t.fetches)
  end)

  it("gives a private copy", function()
    local t = s.run({ reads = { CONFIG } }, nil, function(ctx)
      ctx:get(CONFIG, "shop", "flags").data.a = "changed"
      see(ctx, ctx:get(CONFIG, "shop", "flags").data.a)
    end, { objects = { config("flags", { a = "1" }) } })
    assert.same({ "1" }, seen(t))
  end)

  it("takes no namespace for a cluster-wide kind, and needs one for others", function()
    local t = s.run({ reads = { "v1/Node", CONFIG } }, nil, function(ctx)
      see(ctx, ctx:get("v1/Node", nil, "n1").kind)
      ctx:get(CONFIG, nil, "flags")
    end, { objects = { object("v1/Node", "n1") } })
    t:expect_error("needs a namespace")
    assert.same({ "Node" }, seen(t))
  end)

  it("runs again if what it read changes while the pass is still running", function()
    local held
    local t = s.run({ reads = { CONFIG } }, nil, function(ctx)
      local flags = ctx:get(CONFIG, "shop", "flags")
      if not flags then
        ctx:http({ url = "http://slow" })
      end
      see(ctx, flags ~= nil)
    end, {
      http = function(_, exchange)
        held = exchange
        exchange:hold()
      end,
    })
    t:apply(config("flags"))
    assert.same({}, seen(t))
    held:answer({})
    assert.same({ false, true }, seen(t))
  end)

  it("forgets what an earlier pass read", function()
    local t = s.run({ reads = { CONFIG } }, nil, function(ctx)
      see(ctx, ctx:get(CONFIG, "shop", ctx:get(CONFIG, "shop", "pointer").data.to) ~= nil)
    end, { objects = { config("pointer", { to = "a" }) } })
    t:apply(config("pointer", { to = "b" }))
    assert.same({ false, false }, seen(t))
    t:apply(config("a"))
    assert.same({}, seen(t))
  end)
end)

describe("ctx:list", function()
  local function start(query, entry)
    entry = entry or {}
    entry.kind = CONFIG
    return s.run({ reads = { entry } }, nil, function(ctx)
      see(ctx, names(ctx:list(CONFIG, query)))
    end, {
      objects = {
        config("b", { team = "red" }, { tier = "web" }),
        config("a", { team = "blue" }, { tier = "db" }),
        config("bank/z", { team = "red" }, { tier = "web" }),
      },
    })
  end

  it("orders by namespace and name", function()
    assert.same({ { "z", "a", "b" } }, seen(start()))
  end)

  it("narrows by namespace, and wakes only for that one", function()
    local t = start({ namespace = "shop" })
    t:apply(config("bank/y"))
    assert.same({ { "a", "b" } }, seen(t))
    t:apply(config("c"))
    assert.same({ { "a", "b", "c" } }, seen(t))
  end)

  for form, labels in pairs({
    text = "tier in (web)",
    map = { tier = "web" },
    LabelSelector = { matchExpressions = { { key = "tier", operator = "NotIn", values = { "db" } } } },
  }) do
    it("follows objects in and out of a selector given as " .. form, function()
      local t = start({ labels = labels })
      t:apply(config("c", nil, { tier = "db" }))
      assert.same({ { "z", "b" } }, seen(t))
      t:apply(config("a", nil, { tier = "web" }))
      assert.same({ { "z", "a", "b" } }, seen(t))
      t:apply(config("b", nil, { tier = "db" }))
      assert.same({ { "z", "a" } }, seen(t))
    end)
  end

  it("follows objects in and out of an index", function()
    local t = start({ index = "team", value = "red" }, { indexes = { team = "data.team" } })
    t:apply(config("c", { team = "blue" }))
    assert.same({ { "z", "b" } }, seen(t))
    t:apply(config("c", { team = "red" }))
    t:apply(config("b", { team = "blue" }))
    assert.same({ { "z", "c" } }, seen(t))
  end)

  it("indexes every item of a list, and several paths", function()
    local reads =
      { { kind = SERVICE, indexes = { port = { "spec.ports[].port", "spec.healthCheckNodePort" } } } }
    local t = s.run({ reads = reads }, nil, function(ctx)
      see(ctx, names(ctx:list(SERVICE, { index = "port", value = 443 })))
    end, {
      objects = {
        object(SERVICE, "a", { spec = { ports = { { port = 80 }, { port = 443 } } } }),
        object(SERVICE, "b", { spec = { ports = { { port = 80 } } } }),
        object(SERVICE, "c", { spec = { healthCheckNodePort = 443 } }),
      },
    })
    assert.same({ { "a", "c" } }, seen(t))
  end)

  it("names an index that is not declared", function()
    start({ index = "taem", value = "red" }, { indexes = { team = "data.team" } }):expect_error(
      "did you mean team"
    )
  end)

  it("refuses a selector on labels that are not kept", function()
    start({ labels = "tier=web" }, { fields = { "data" } }):expect_error("a label that is not kept")
  end)

  it("sees only the entry's namespaces and names", function()
    assert.same({ { "z" } }, seen(start(nil, { namespaces = { "bank" } })))
    assert.same({ { "z", "a" } }, seen(start(nil, { names = { "a", "z" } })))
  end)

  it("asks the server with cache = false", function()
    assert.same({ { "z", "b" } }, seen(start({ labels = "tier=web" }, { cache = false })))
  end)

  it("adds up the entries of one kind", function()
    local reads = { { kind = CONFIG, namespaces = { "bank" } }, { kind = CONFIG, labels = "tier=web" } }
    local t = s.run({ reads = reads }, nil, function(ctx)
      for each in ctx:each(CONFIG) do
        see(ctx, each.metadata.name)
      end
    end, {
      objects = {
        config("bank/y", nil, { tier = "web" }),
        config("bank/z"),
        config("a", nil, { tier = "web" }),
        config("b"),
      },
    })
    assert.same({ "y", "z", "a" }, seen(t))
  end)
end)

describe("ctx:fetch", function()
  it("reads past a stale cache, and does not wake", function()
    local t = s.run({ reads = { SECRET } }, nil, function(ctx)
      see(ctx, ctx:fetch(SECRET, "shop", "key") ~= nil)
      ctx:requeue(10)
    end)
    local resume = t:pause_watches()
    t:apply(object(SECRET, "key"))
    t:advance(10)
    resume()
    assert.same({ false, true }, seen(t))
  end)
end)

describe("a kind that may not be served", function()
  local OLD = "example.com/v1beta1/Widget"

  local function start(entry)
    entry.kind = WIDGET
    return s.run({ reads = { entry } }, nil, function(ctx)
      see(ctx, { ctx:served(WIDGET) or false, (ctx:list(WIDGET)[1] or {}).apiVersion })
    end, { unserved = { WIDGET, OLD }, objects = { object(WIDGET, "w") } })
  end

  it("is empty until its CRD comes, in the best version there is", function()
    local t = start({ optional = true, versions = { "v1", "v1beta1" } })
    assert.same({ { false } }, seen(t))
    t:serve(OLD)
    assert.same({ { "v1beta1", "example.com/v1beta1" } }, seen(t))
    t:serve(OLD, false)
    assert.same({ { false } }, seen(t))
    t:serve(OLD)
    t:serve(WIDGET)
    assert.same({ { "v1", "example.com/v1" } }, seen(t))
  end)

  it("holds the controller back unless it is optional", function()
    local t = start({})
    assert.same({}, seen(t))
    t:serve(WIDGET)
    assert.same({ { "v1", "example.com/v1" } }, seen(t))
  end)
end)
