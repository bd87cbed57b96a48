local conditions = require("moonloop.conditions")
local json = require("moonloop.json")
local s = require("spec.moonloop.interface.support")
local CONFIG, SERVICE, WIDGET = s.CONFIG, s.SERVICE, s.WIDGET
local object, see, seen = s.object, s.see, s.seen

local function condition(type, status)
  return { type = type, status = status or "True" }
end

describe("ctx:status, when another writes the status during the pass,", function()
  -- Gives the status just after the first pass, which `other` interrupts.
  local function race(before, other, write, options)
    options = options or {}
    local function reconcile(ctx, widget)
      if os.time() > 0 then
        return see(ctx, "again")
      end
      ctx:sleep(2)
      write(ctx, widget)
    end
    local reconciler = { kind = WIDGET, status = true, cache = options.cache, reconcile = reconcile }
    local t = s.start({ reconcilers = { reconciler } }, { now = 0, allow_errors = options.allow_errors })
    t:apply(object(WIDGET, "w", { status = before }))
    t:advance(1)
    local resume = options.stale and t:pause_watches()
    t:set_status(object(WIDGET, "w"), other)
    t:advance(2)
    if resume then
      resume()
    end
    assert.same({ "again" }, seen(t))
    return t:get(WIDGET, "shop", "w").status, t
  end

  for name, options in pairs({
    ["the cache has seen it"] = {},
    ["the cache has not seen it"] = { stale = true },
    ["only metadata is cached"] = { cache = "metadata" },
  }) do
    it("keeps their condition if " .. name, function()
      local status = race({ conditions = { condition("Ready", "False") } }, {
        conditions = { condition("Ready", "False"), condition("Approved") },
      }, function(ctx, widget)
        widget.status.conditions[1].status = "True"
        ctx:status(widget.status)
      end, options)
      assert.same({ conditions = { condition("Ready"), condition("Approved") } }, status)
    end)
  end

  it("keeps the first condition of all", function()
    local status = race(nil, { conditions = { condition("Approved") } }, function(ctx)
      ctx:status({ conditions = conditions.merge(nil, { condition("Ready") }) })
    end)
    assert.subset({ condition("Ready"), condition("Approved") }, status.conditions)
  end)

  it("keeps what they added, changed and removed, and makes its own changes", function()
    local before = { gone = 1, theirs = 1, ours = 1, both = 1, dropped = 1, deep = { a = 1 } }
    before.conditions = { condition("Gone"), condition("Theirs"), condition("Both"), condition("Dropped") }
    local other = { added = 2, theirs = 2, ours = 1, both = 2, dropped = 1, deep = { a = 1, b = 2 } }
    other.conditions = { condition("Theirs", "False"), condition("Both", "False"), condition("Dropped") }
    local status = race(before, other, function(ctx)
      local list = { condition("Gone"), condition("Theirs"), condition("Both", "Unknown") }
      ctx:status({ gone = 1, theirs = 1, ours = 3, both = 3, conditions = list })
    end)
    local list = { condition("Theirs", "False"), condition("Both", "Unknown") }
    assert.same({ added = 2, theirs = 2, ours = 3, both = 3, deep = { b = 2 }, conditions = list }, status)
  end)

  it("still replaces what the pass itself wrote earlier", function()
    local status = race({}, { theirs = 1 }, function(ctx, widget)
      ctx:status({ first = 1 })
      ctx:update_status(widget, function(current)
        current.second = 1
        return current
      end)
      ctx:patch(widget, { status = { third = 1 } }, { subresource = "status" })
      ctx:patch(
        widget,
        { { op = "add", path = "/status/fourth", value = 1 } },
        { type = "json", subresource = "status" }
      )
      ctx:status({ last = 1 })
    end)
    assert.same({ theirs = 1, last = 1 }, status)
  end)

  it("fails as a conflict if both changed a list whose items have no names", function()
    local status, t = race({ notes = { "a" } }, { notes = { "a", "b" } }, function(ctx)
      ctx:status({ notes = { "a", "c" } })
    end, { allow_errors = { "another writer changed the same list" } })
    assert.same({ { notes = { "a", "b" } }, 1 }, { status, #t.errors })
  end)
end)

describe("ctx:status in a release", function()
  it("clears a status that the cache never held", function()
    local reconciler = { kind = WIDGET, labels = "ours", cache = "metadata", status = true }
    function reconciler.reconcile(ctx)
      ctx:status({ ready = true })
    end
    function reconciler.release(ctx)
      ctx:status({ released = true })
    end
    local widget = object(WIDGET, "w", nil, { labels = { ours = "" } })
    local t = s.start({ reconcilers = { reconciler } }, { objects = { widget } })
    t:patch(widget, { metadata = { labels = { ours = json.null } } })
    t:settle()
    assert.same({ released = true }, t:get(WIDGET, "shop", "w").status)
  end)
end)

describe("a patch", function()
  local function service(labels, ports)
    return object(SERVICE, "web", { spec = { type = "ClusterIP", ports = ports } }, { labels = labels })
  end
  local HTTP, DNS = { port = 80, name = "http" }, { port = 53, name = "dns" }

  local PATCHES = {
    merge = { metadata = { labels = { tier = "web" } }, spec = { ports = { HTTP, DNS } } },
    strategic = { metadata = { labels = { tier = "web" } }, spec = { ports = { HTTP } } },
    json = {
      { op = "add", path = "/metadata/labels/tier", value = "web" },
      { op = "add", path = "/spec/ports", value = { HTTP, DNS } },
    },
  }

  -- Each pass shows the Service's type, and a second later patches it.
  local function start(type, first, how)
    local function reconcile(ctx, given)
      local web = given or ctx:get(SERVICE, "shop", "web", how.read)
      web = how.query and ctx:list(SERVICE, how.query)[1] or web
      see(ctx, web.spec.type)
      ctx:sleep(1)
      ctx:patch(web, PATCHES[type], { type = type })
    end
    local entry = { kind = SERVICE, fields = how.fields, cache = how.cache }
    local reconciler = { kind = how.own and SERVICE or nil, reconcile = reconcile }
    local t = s.start({ reads = { entry }, writes = { SERVICE }, reconcilers = { reconciler } }, {
      objects = { first },
      leader = false,
    })
    t:set_leader(true)
    t:advance(0.5)
    return t
  end

  local READERS = {
    ["its own key"] = { own = true },
    ["a reader"] = {},
    ["a reader of some fields"] = { read = { fields = { "spec.type" } } },
    ["a reader by label"] = { read = { track = false }, query = { labels = "app=shop" } },
    ["a reader of a trimmed cache"] = { fields = { "spec.type", "spec.ports[].port" } },
    ["a reader of a metadata cache"] = { cache = "metadata" },
  }
  local plain, patched =
    service({ app = "shop" }, { DNS }), service({ app = "shop", tier = "web" }, { HTTP, DNS })

  for type in pairs(PATCHES) do
    for reader, how in pairs(READERS) do
      for why, first in pairs({ ["was not needed"] = patched, ["another has just made too"] = plain }) do
        it(("(%s) that %s hides no change from %s"):format(type, why, reader), function()
          local t = start(type, first, how)
          local resume = t:pause_watches()
          t:patch(first, { metadata = patched.metadata, spec = { type = "NodePort", ports = { HTTP, DNS } } })
          t:advance(1)
          resume()
          assert.same({ "ClusterIP", "NodePort" }, { unpack(seen(t), 1, 2) })
        end)
      end

      it(("(%s) that changes the object does not wake %s"):format(type, reader), function()
        local t = start(type, plain, how)
        assert.same({ "ClusterIP" }, seen(t))
        assert.equal("web", t:get(SERVICE, "shop", "web").metadata.labels.tier)
      end)
    end
  end

  for change, ports in pairs({
    removal = { HTTP },
    addition = { HTTP, DNS, { port = 443, name = "https" } },
    edit = { HTTP, { port = 53, name = "domain" } },
  }) do
    it("(strategic) hides no " .. change .. " of another item in its list", function()
      local t = start("strategic", plain, {})
      local resume = t:pause_watches()
      t:patch(plain, { metadata = patched.metadata, spec = { ports = ports } })
      t:advance(1)
      resume()
      assert.equal(2, #seen(t))
    end)
  end

  it("wakes nobody for another's change to what was not read", function()
    local t = start("json", patched, { read = { fields = { "spec.type" } } })
    local resume = t:pause_watches()
    t:patch(patched, { metadata = { annotations = { note = "x" } } })
    t:advance(1)
    resume()
    assert.same({ "ClusterIP" }, seen(t))
  end)

  it("(json) that fills a list which it adds does the same to each object", function()
    local reconciler = { kind = WIDGET, concurrency = 1 }
    local patch = {
      { op = "add", path = "/spec/zones", value = json.array() },
      { op = "add", path = "/spec/zones/-", value = "east" },
    }
    function reconciler.reconcile(ctx, widget)
      ctx:patch(widget, patch, { type = "json" })
    end
    local t = s.start({ writes = { WIDGET }, reconcilers = { reconciler } }, {
      objects = { object(WIDGET, "a", { spec = {} }), object(WIDGET, "b", { spec = {} }) },
    })
    t:settle()
    assert.same(
      { { "east" }, { "east" } },
      { t:get(WIDGET, "shop", "a").spec.zones, t:get(WIDGET, "shop", "b").spec.zones }
    )
  end)

  it("comes to rest on an object that is outside the watch", function()
    local t = s.run({ reads = { { kind = CONFIG, labels = "job" } }, writes = { CONFIG } }, nil, function(ctx)
      see(ctx, ctx:get(CONFIG, "shop", "flags") ~= nil)
      ctx:patch(object(CONFIG, "flags"), { data = { a = "1" } }, { type = "strategic" })
    end, { objects = { object(CONFIG, "flags", { data = { b = "1" } }) } })
    assert.same({ false }, seen(t))
  end)
end)

describe("ctx:delete of an object that finalizers hold", function()
  local function start()
    local t = s.run(
      { reads = { CONFIG }, writes = { CONFIG } },
      nil,
      function(ctx)
        see(ctx, #ctx:get(CONFIG, "shop", "flags").metadata.finalizers)
        ctx:sleep(1)
        ctx:delete(object(CONFIG, "flags"))
      end,
      { objects = { object(CONFIG, "flags", nil, { finalizers = { "a.b/c", "a.b/d" } }) }, leader = false }
    )
    return t
  end

  it("does not wake the deleter", function()
    local t = start()
    t:set_leader(true)
    assert.same({ 2 }, seen(t))
  end)

  it("hides no change, if it was being deleted already", function()
    local t = start()
    t:delete(object(CONFIG, "flags"))
    t:settle()
    t:set_leader(true)
    t:advance(0.5)
    local resume = t:pause_watches()
    t:patch(object(CONFIG, "flags"), { metadata = { finalizers = { "a.b/c" } } })
    t:advance(1)
    resume()
    assert.same({ 2, 1 }, seen(t))
  end)
end)
