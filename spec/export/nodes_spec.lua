local World = require("spec.export.world")
local fixtures = require("spec.export.fixtures")
local time = require("moonloop.time")

local node = fixtures.node

local A, B = '{"Name":"a","Address":"10.0.0.1"}', '{"Name":"b","Address":"10.0.0.2"}'
local ONLY_A, BOTH = ("[%s]"):format(A), ("[%s,%s]"):format(A, B)

local function start(options)
  options = options or {}
  options.objects = { node("a", "10.0.0.1", { labels = { role = "edge" } }), node("b", "10.0.0.2") }
  return World.start(options)
end

local function listed(w)
  return w.consul:get(fixtures.NODES_KEY)
end

describe("export, for Nodes,", function()
  it("follows their readiness", function()
    local w = start()
    assert.equal(BOTH, listed(w))
    w:apply(node("b", "10.0.0.2", { ready = "False", since = time.format(w.t:now() + 60) }))
    assert.equal(ONLY_A, listed(w))
  end)

  it("falls back to the next selector", function()
    local w = start({ settings = { ["node-selector"] = "role=edge;", ["min-nodes"] = 0 } })
    assert.equal(ONLY_A, listed(w))
    w:delete(node("a"))
    assert.equal(("[%s]"):format(B), listed(w))
  end)

  it("sends nothing for a heartbeat", function()
    local w = start()
    w.consul.requests = {}
    local beating = node("b", "10.0.0.2")
    beating.status.conditions[2].lastHeartbeatTime = time.format(w.t:now())
    w:apply(beating)
    assert.same({}, w.consul.requests)
  end)

  it("keeps an unready one for the grace period, also across a restart, and no longer", function()
    local w = start({ settings = { ["unready-grace-period"] = "30s" } })
    w:apply(node("b", "10.0.0.2", { ready = "False", since = time.format(w.t:now()) }))
    w.t:restart()
    w:advance(29)
    assert.equal(BOTH, listed(w))
    w:advance(1)
    assert.equal(ONLY_A, listed(w))
  end)

  it("drops one when its pretence ends", function()
    local w = start()
    w:apply(node("b", "10.0.0.2", { cordoned = true, pretend = time.format(w.t:now() + 30) }))
    w:advance(29)
    assert.equal(BOTH, listed(w))
    w:advance(1)
    assert.equal(ONLY_A, listed(w))
  end)

  it("repairs a list that was changed by hand", function()
    local w = start()
    w:advance(20)
    w.consul:put(fixtures.NODES_KEY, '{"not":"a list"}')
    w:advance(10)
    assert.equal(BOTH, listed(w))
  end)

  it("stores what the nodes hook returns", function()
    local w = start({
      hooks = [[return { nodes = function(list, nodes)
        list[1].Role = nodes[1].metadata.labels.role
        return { list[1] }
      end }]],
    })
    assert.equal('[{"Name":"a","Address":"10.0.0.1","Role":"edge"}]', listed(w))
  end)

  it("keeps the list when the hook returns a bad one", function()
    local w = start()
    w.t:expect_error("item 1 needs a Name and an Address")
    w.t:reload({ modules = { ["export.hooks"] = 'return { nodes = function() return { "a" } end }' } })
    assert.equal(BOTH, listed(w))
  end)
end)
