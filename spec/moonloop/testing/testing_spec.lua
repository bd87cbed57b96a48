local diff = require("moonloop.testing.diff")
local json = require("moonloop.json")
local s = require("spec.moonloop.interface.support")
local testing = require("moonloop.testing")

local CONFIG, WIDGET = s.CONFIG, s.WIDGET
local object, see, seen, names = s.object, s.see, s.seen, s.names

local function idle(options)
  return s.run({}, nil, function() end, options)
end

local function raises(text, fn, ...)
  local ok, err = pcall(fn, ...)
  assert.is_false(ok)
  assert.matches(text, err, 1, true)
end

describe("fixtures", function()
  it("come from kubectl's YAML with their uids, times and status", function()
    local t = idle({ objects = testing.load("exported.yaml") })
    local set = t:get("apps/v1/ReplicaSet", "shop", "web-1")
    assert.subset({
      metadata = {
        uid = "7c1f0a52-0000-4000-8000-000000000001",
        generation = 4,
        creationTimestamp = "2025-03-01T10:00:00Z",
      },
      status = { replicas = 1 },
    }, set)
    t:delete(set)
    assert.same({}, t:list("v1/Pod"))
  end)

  it("can be applied again, also after a deletion", function()
    local objects = testing.load("exported.yaml")
    local t = idle({ objects = objects })
    objects[1].spec.replicas = 2
    assert.equal(5, t:apply(objects[1]).metadata.generation)
    t:delete(objects[1])
    assert.not_equal(objects[1].metadata.uid, t:apply(objects[1]).metadata.uid)
  end)

  it("say what is wrong with them", function()
    raises("cannot read absent.yaml", testing.load, "absent.yaml")
    raises("the YAML: ", testing.yaml, "a: [")
    raises("apiVersion, kind and metadata.name", idle, { objects = { { kind = "Pod" } } })
    raises("data.n must be a string", idle, { objects = { object(CONFIG, "c", { data = { n = 1 } }) } })
    raises("did you mean objects", idle, { object = {} })
  end)

  it("settle a custom kind's scope, also for a watch that is open", function()
    local t = s.run({}, WIDGET, function(ctx, live)
      see(ctx, live.metadata.namespace or "cluster-wide")
    end)
    t:apply({ apiVersion = "example.com/v1", kind = "Widget", metadata = { name = "w" } })
    assert.same({ "cluster-wide" }, seen(t))
    assert.is_table(t:get(WIDGET, nil, "w"))
  end)

  it("of a namespaced kind go in the default namespace", function()
    assert.equal(
      "default",
      idle():apply({ apiVersion = "v1", kind = "Pod", metadata = { name = "p" } }).metadata.namespace
    )
  end)
end)

describe("t:apply", function()
  it("drops what the spec stops sending, and keeps what others wrote", function()
    local t = idle({ objects = { object(WIDGET, "w", { spec = { a = 1, b = 2 }, status = { a = 1 } }) } })
    t:patch(object(WIDGET, "w"), { spec = { c = 3 }, status = { c = 3 } })
    local live = t:apply(object(WIDGET, "w", { spec = { a = 1 } }))
    assert.same({ { a = 1, c = 3 }, { a = 1, c = 3 } }, { live.spec, live.status })
  end)

  it("sends the edits to an object that was read, however stale it is", function()
    local t = idle({ objects = { object(WIDGET, "w") } })
    local read = t:patch(object(WIDGET, "w"), { spec = { a = 1, b = 2 }, status = { a = 1 } })
    t:patch(read, { spec = { later = true } })
    read.spec.a, read.spec.b, read.status.a = nil, 3, 2
    t:apply(read)
    read.spec.b = 2
    local live = t:apply(read)
    assert.same({ { b = 2, later = true }, { a = 2 } }, { live.spec, live.status })
  end)
end)

describe("garbage collection", function()
  local function owned_by(name, ...)
    local references = {}
    for i, uid in ipairs({ ... }) do
      references[i] = { apiVersion = "v1", kind = "ConfigMap", name = uid, uid = uid }
    end
    return object(CONFIG, name, nil, { uid = name, ownerReferences = json.array(references) })
  end

  it("follows chains, and spares an object that has another owner", function()
    local t = idle({
      objects = {
        owned_by("a"),
        owned_by("b"),
        owned_by("c", "a"),
        owned_by("d", "c"),
        owned_by("e", "a", "b"),
      },
    })
    t:delete(owned_by("a"))
    t:apply(owned_by("late", "a"))
    assert.same({ "b", "e" }, names(t:list(CONFIG)))
    assert.subset({ { uid = "b" } }, t:get(CONFIG, "shop", "e").metadata.ownerReferences)
  end)

  it("empties a deleted namespace", function()
    local namespace = { apiVersion = "v1", kind = "Namespace", metadata = { name = "shop" } }
    local t = idle({ objects = { namespace, object(CONFIG, "a"), object(CONFIG, "bank/b") } })
    t:delete(namespace)
    assert.same({ "b" }, names(t:list(CONFIG)))
  end)
end)

describe("t:settle", function()
  it("raises a reconcile error once, with its object and line", function()
    local t = s.run({}, WIDGET, function()
      error("broken")
    end, { objects = { object(WIDGET, "w") } })
    assert.error_matches(function()
      t:settle()
    end, "widget shop/w: .*testing_spec.lua:%d+: broken")
    t:settle()
    assert.equal(1, #t.errors)
  end)

  it("raises on reconcilers that fight", function()
    local function set(text)
      local function reconcile(ctx, live)
        ctx:patch(live, { data = { owner = text } })
      end
      return { kind = CONFIG, reconcile = reconcile }
    end
    local t = s.start({ writes = { CONFIG }, reconcilers = { set("one"), set("two") } })
    t:apply(object(CONFIG, "prize"))
    raises("never stops writing; its last steps were:\n  patch v1/ConfigMap prize", t.settle, t)
  end)

  it("raises on a pass that always runs again, or never ends", function()
    for _, call in ipairs({ "requeue", "sleep" }) do
      raises("never stops running", s.run, {}, nil, function(ctx)
        repeat
          ctx[call](ctx, 0)
        until call == "requeue"
      end)
    end
  end)

  it("lets a sleep pass while another pass waits for a long poll", function()
    local function poll(ctx)
      ctx:lock("door", function()
        ctx:http({ url = "http://poll" })
      end)
    end
    local function sleep(ctx)
      ctx:sleep(2)
    end
    local t = s.start(
      { reconcilers = { { reconcile = poll }, { reconcile = poll }, { reconcile = sleep } } },
      {
        now = 0,
        http = function(_, exchange)
          exchange:hold()
        end,
      }
    )
    assert.same({ 2, 1 }, { t:now(), #t.passes })
  end)
end)

describe("a mistake in a spec", function()
  it("is raised at its line", function()
    local t = idle()
    for text, mistake in pairs({
      ["there is no controller"] = function()
        testing.start("absent")
      end,
      ["a fault: unknown key"] = function()
        t:fail({ knd = CONFIG })
      end,
      ["call it with a colon"] = function()
        t.settle()
      end,
    }) do
      assert.matches("testing_spec.lua:%d+: " .. text, select(2, pcall(mistake)))
    end
  end)
end)

describe("t:fail", function()
  local function start(options)
    return s.run({ owns = { CONFIG } }, WIDGET, function(ctx, live)
      local child, err = ctx:try(ctx.apply, ctx, object(CONFIG, live.metadata.name))
      see(ctx, child and "ok" or err.reason)
      return child or live.spec.slip and err.missing.field or error(err)
    end, options)
  end

  local function widget(name, spec)
    return object(WIDGET, name, { spec = spec or {} })
  end

  it("fails what matches, as often as asked", function()
    local t = start()
    t:fail({ verb = "write", kind = CONFIG, name = "a", status = 403, times = 2 })
    t:apply({ widget("a"), widget("b") })
    t:advance(1)
    assert.same({ "Forbidden", "ok", "Forbidden", "ok" }, seen(t))
  end)

  it("fails until lifted, also with no answer at all", function()
    local t = start()
    local lift = t:fail({ status = 0 })
    t:apply(widget("a"))
    assert.same({ "Connection" }, seen(t))
    lift()
    t:advance(1)
    assert.same({ "ok" }, seen(t))
  end)

  it("does not excuse a slip in handling the failure", function()
    local t = start()
    t:fail()
    t:apply(widget("a", { slip = true }))
    raises("attempt to index", t.settle, t)
  end)
end)

describe("a module given as a value", function()
  it("cannot hold what has no source", function()
    raises("cannot take along a thread", idle, { modules = { ["lib.odd"] = { coroutine.create(print) } } })
  end)
end)

describe("a diff", function()
  it("has a line for each path", function()
    local expected = { metadata = { labels = { ["a.b/c"] = "x" } }, ports = { 80, 443 }, gone = json.null }
    local actual = { metadata = { labels = { ["a.b/c"] = "y" }, name = "web" }, ports = { 80 } }
    assert.same({
      "gone: expected null, got nothing",
      'metadata.labels["a.b/c"]: expected "x", got "y"',
      'metadata.name: expected nothing, got "web"',
      "ports[2]: expected 443, got nothing",
    }, diff.lines(expected, actual))
  end)

  it("for a subset allows more fields, but not more items", function()
    assert.subset({ a = { { b = 1 } } }, { a = { { b = 1, c = 2 } }, d = 3 })
    assert.not_subset({ a = { 1 } }, { a = { 1, 2 } })
    assert.not_subset({}, { 1 })
    assert.not_subset({ a = 1 }, nil)
  end)
end)
