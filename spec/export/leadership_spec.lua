local World = require("spec.export.world")
local fixtures = require("spec.export.fixtures")

local LOCK, WEB = fixtures.LOCK_KEY, "east-shop-web-http"

local function start(options)
  options = options or {}
  options.objects, options.settings = { fixtures.service("web", 31001) }, { ["pod-name"] = "pod" }
  return World.start(options)
end

local function rival_takes(consul)
  consul:put(LOCK, "rival", "rival")
end

local function holder(w)
  return w.consul.entries[LOCK].session
end

describe("export, for the Consul lock,", function()
  it("takes it as kube-service-exporter does, whoever has the Lease", function()
    local w = start({ leader = false })
    assert.same(
      { Name = "moonloop export", TTL = "15s", Behavior = "release", LockDelay = "15s" },
      w.consul.sessions[holder(w)].asked
    )
    assert.same({ "pod", { [WEB] = 31001 } }, { w.consul:get(LOCK), w:ports() })
  end)

  it("renews at half the TTL, and stays in one term", function()
    local w = start()
    w:advance(61)
    assert.equal(60, w.consul.sessions[holder(w)].renewed)
    assert.same({ "info" }, w:logged("holding the Consul lock"))
  end)

  it("keeps its session and the lock through a reload", function()
    local w = start()
    local before = w.consul.entries[LOCK]
    w.t:reload()
    w:advance(60)
    assert.equal(before, w.consul.entries[LOCK])
  end)

  it("writes no key as a standby, and catches up as soon as the lock is free", function()
    local w = start({ before = rival_takes })
    w:advance(60)
    assert.same({}, w.consul.writes)
    w.consul:put(LOCK, "")
    w.t:settle()
    assert.same({ { [WEB] = 31001 }, "null" }, { w:ports(), w.consul:get(fixtures.NODES_KEY) })
  end)

  it("stops writing on losing it, and compares everything on regaining it", function()
    local w = start()
    rival_takes(w.consul)
    w.t:settle()
    w.consul.requests = {}
    w:apply(fixtures.service("api", 31002))
    assert.same({}, w.consul.requests)
    w.consul:delete(fixtures.key(WEB))
    w.consul:put(LOCK, "")
    w:advance(2)
    assert.same({ [WEB] = 31001, ["east-shop-api-http"] = 31002 }, w:ports())
  end)

  it("cannot write after a loss that it has yet to hear of", function()
    local w = start()
    w.consul.polls = {}
    rival_takes(w.consul)
    w:apply(fixtures.service("web", 31002))
    assert.same({ [WEB] = 31001 }, w:ports())
  end)

  it("keeps its session through a short outage", function()
    local w = start()
    w.consul:down()
    w:advance(18)
    w.consul:up()
    w:advance(60)
    assert.same({ 1, "session-1" }, { w.consul.sessions_made, holder(w) })
  end)

  it("goes back to its session if a restarted Consul denied it only at first", function()
    local w = start()
    w.consul:down()
    w:advance(1)
    w.consul.refuse = function(request)
      return w.consul.sessions_made == 1 and request.path:find("session/renew", 1, true) and 404 or nil
    end
    w:apply(fixtures.service("api", 31002))
    w:advance(7)
    assert.same({ 2, "session-1" }, { w.consul.sessions_made, holder(w) })
    assert.is_nil(w.consul.sessions["session-2"])
    assert.equal(31002, w:ports()[(WEB:gsub("web", "api"))])
  end)

  it("makes a new session when Consul has ended the old, and waits out the lock delay", function()
    local w = start()
    w.consul:end_session("session-1")
    w:advance(14)
    assert.is_nil(holder(w))
    w:advance(3)
    assert.equal("session-2", holder(w))
  end)

  it("does not spin when queries are answered at once", function()
    local w = start()
    w.consul.refuse = function(request)
      request.query.index = nil
    end
    w:advance(10)
    w.consul.requests = {}
    w:advance(30)
    assert.is_true(#w.consul.requests < 50)
  end)

  it("takes it again when its key is deleted", function()
    local w = start()
    w.consul:delete(LOCK)
    w:advance(2)
    assert.equal("session-1", holder(w))
  end)

  it("releases it, with no lock delay, and ends its session at shutdown", function()
    local w = start()
    w.t:stop()
    assert.same({ nil, {}, {} }, { holder(w), w.consul.sessions, w.consul.delays })
    assert.same({ [WEB] = 31001 }, w:ports())
  end)

  it("leaves a rival's lock alone at shutdown", function()
    local w = start({ before = rival_takes })
    w.t:stop()
    assert.same({ "rival", {} }, { holder(w), w.consul.sessions })
  end)
end)
