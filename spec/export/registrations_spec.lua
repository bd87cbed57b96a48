local World = require("spec.export.world")
local fixtures = require("spec.export.fixtures")

local WEB = "east-shop-web-http"

local function registration(changes)
  local tags, check = { "kube-service-exporter", "east" }, { Name = "NodePort" }
  local body = { Name = WEB, Tags = tags, Address = "127.0.0.1", Port = 31001, Check = check }
  for name, value in pairs(changes or {}) do
    body[name] = value or nil
  end
  return body
end

local function start(existing, settings)
  settings = settings or {}
  settings["services-enabled"] = true
  return World.start({
    objects = { fixtures.service("web", 31001) },
    settings = settings,
    before = function(consul)
      consul:put(fixtures.LOCK_KEY, "rival", "rival")
      for _, body in ipairs(existing) do
        consul:register(body)
      end
    end,
  })
end

describe("export, for registrations,", function()
  it("registers each entry at the Consul host's address, also on a standby", function()
    local consul = start({}, { ["consul-host"] = "fd00::1" }).consul
    local tags = { "east", "kube-service-exporter" }
    assert.same(
      { ID = WEB, Service = WEB, Tags = tags, Address = "fd00::1", Port = 31001 },
      consul.services[WEB]
    )
    assert.same({ ServiceID = WEB, Name = "NodePort", TCP = "[fd00::1]:31001" }, consul.checks[WEB])
  end)

  it("leaves one that is right alone", function()
    assert.same({}, start({ registration() }).consul.writes)
  end)

  for what, changes in pairs({
    port = { Port = 1 },
    address = { Address = "10.0.0.1" },
    name = { ID = WEB, Name = "other" },
    check = { Check = false },
    tags = { Tags = { "east", "kube-service-exporter", "more" } },
  }) do
    it("corrects the " .. what, function()
      local w = start({ registration() })
      w:advance(10)
      w.consul:register(registration(changes))
      w:advance(10)
      assert.same({ "register " .. WEB }, w.consul.writes)
    end)
  end

  it("removes only stale ones that have both tags", function()
    local w = start({
      registration(),
      registration({ Name = "stale" }),
      registration({ Name = "west", Tags = { "west", "kube-service-exporter" } }),
      registration({ Name = "billing", Tags = { "east" } }),
      registration({ Name = "untagged", Tags = false }),
    })
    assert.same({ "deregister stale" }, w.consul.writes)
  end)

  it("neither replaces nor removes another program's under the same id", function()
    local w = start({ registration({ Tags = { "west", "kube-service-exporter" }, Port = 1 }) })
    w:advance(20)
    assert.same({ "warn" }, w:logged("another program has the registration"))
    w:apply(fixtures.service("web", 31002))
    w:delete(fixtures.service("web", 31002))
    w:advance(10)
    assert.same({}, w.consul.writes)
  end)

  it("takes the id once the other program has left it", function()
    local w = start({ registration({ Tags = false, Port = 1 }) })
    w.consul:deregister(WEB)
    w:advance(10)
    assert.same({ [WEB] = 31001 }, w:registered())
  end)

  it("never calls the agent when it is disabled", function()
    local w = World.start({ objects = { fixtures.service("web", 31001) } })
    w:delete(fixtures.service("web", 31001))
    w:advance(10)
    for _, request in ipairs(w.consul.requests) do
      assert.not_matches("agent", request.path)
    end
  end)
end)
