local World = require("spec.export.world")
local fixtures = require("spec.export.fixtures")

local key, service = fixtures.key, fixtures.service

local WEB, API = "east-shop-web-http", "east-shop-api-http"
local OLD_VALUE = '{"hash":"15d66c172a5bd3e1","ClusterName":"east","port":31001,"service_per_cluster":true,'
  .. '"health_check_port":31001,"backend_protocol":"http","custom_attrs":{}}'

local function start(options)
  options = options or {}
  options.objects = { service("web", 31001), service("api", 31002) }
  return World.start(options)
end

local function refuse_writes(status, text)
  return function(request)
    local is_write = request.method ~= "GET" and not request.path:find("session")
    return is_write and request.body:find(text or "", 1, true) and status or nil
  end
end

local function count_listings(w)
  local count = 0
  for _, request in ipairs(w.consul.requests) do
    count = count + (request.query.recurse and 1 or 0)
  end
  return count
end

describe("export, keeping keys right,", function()
  it("takes over without rewriting, and deletes only its own stale keys, last", function()
    local w = start({
      before = function(consul)
        consul:put(key(WEB), OLD_VALUE)
        consul:put(key("a-stale"), OLD_VALUE)
        consul:put(key("a-stale") .. "-2", OLD_VALUE)
        consul:put(key("not-json"), "notes")
        consul:put(key("no-hash"), '{"ClusterName":"east"}')
        consul:put(key("neighbour"), (OLD_VALUE:gsub('"east"', '"west"')))
        consul:put("kube-service-exporter/other/clusters/east", OLD_VALUE)
        consul:put(fixtures.NODES_KEY, "null")
      end,
    })
    w:advance(10)
    assert.same({ "set " .. key(API), "delete " .. key("a-stale") }, w.consul.writes)
  end)

  it("deletes no key while its cache may be behind", function()
    local w = start()
    local resume = w.t:pause_watches()
    local writes = w:writes(function()
      w.consul:put(key("a-stale"), OLD_VALUE)
      w:advance(60)
    end)
    assert.same({}, writes)
    resume()
    w:advance(10)
    assert.same({ "delete " .. key("a-stale") }, w.consul.writes)
  end)

  it("writes nothing at rest, at a resync, a reload or a restart", function()
    local w = start({ settings = { ["resync-minutes"] = 1, ["services-enabled"] = true } })
    local writes = w:writes(function()
      w:advance(70)
      w.t:reload()
      w:advance(10)
      w.t:restart()
      w:advance(10)
    end)
    assert.same({}, writes)
  end)

  it("repairs changes by others within 10 s, even straight after its own writes", function()
    local w = start()
    w.consul:delete(key(WEB))
    w.consul:put(key(API), "oops")
    w.consul:put(key("stale"), OLD_VALUE)
    w.consul:delete(fixtures.NODES_KEY)
    w:advance(10)
    assert.same({ [WEB] = 31001, [API] = 31002 }, w:ports())
    assert.equal("null", w.consul:get(fixtures.NODES_KEY))
  end)

  it("does not delete a key that someone has made their own", function()
    local w = start()
    w.consul:put(key(WEB), "mine")
    w:delete(service("web", 31001))
    w:advance(10)
    assert.equal("mine", w.consul:get(key(WEB)))
  end)

  it("does not delete a key that changes just before the deletion", function()
    local w = start()
    w.consul.refuse = function(request)
      if request.body:find("delete-cas", 1, true) then
        w.consul:put(key(WEB), "mine")
      end
    end
    w:delete(service("web", 31001))
    w:advance(10)
    assert.equal("mine", w.consul:get(key(WEB)))
  end)

  it("lists at most every 5 s under a stream of edits, and writes each once", function()
    local w = start()
    w.consul.requests, w.consul.writes = {}, {}
    for i = 1, 20 do
      w:apply(service("web", 31100 + i))
      w:advance(1)
    end
    assert.same({ 4, 20 }, { count_listings(w), #w.consul.writes })
  end)

  it("repairs a change that closely follows its own write to the same key", function()
    local w = start()
    w:advance(20)
    w:apply(service("web", 31100))
    w:advance(1)
    w:apply(service("web", 31101))
    w:apply(service("new", 31003))
    w.consul:put(key(WEB), "oops")
    w.consul:delete(key((WEB:gsub("web", "new"))))
    w:advance(10)
    assert.same({ [WEB] = 31101, [API] = 31002, [WEB:gsub("web", "new")] = 31003 }, w:ports())
  end)

  it("only waits while nothing changes", function()
    local w = start()
    w:advance(20)
    w.consul.requests = {}
    w:advance(120)
    assert.equal(0, count_listings(w))
  end)

  it("finds at a resync what no index showed", function()
    local w = start({ settings = { ["resync-minutes"] = 1 } })
    w:advance(20)
    w.consul.refuse = function(request)
      if request.query.recurse and not request.query.index then
        w.consul.entries[key(WEB)].value, w.consul.refuse = "oops", nil
      end
    end
    w:advance(50)
    assert.same({ nil, { [WEB] = 31001, [API] = 31002 } }, { w.consul.refuse, w:ports() })
  end)

  it("applies after an outage what changed during it", function()
    local w = start()
    w.consul:down()
    w:apply(service("web", 31003))
    w:delete(service("api", 31002))
    w:advance(120)
    w.consul:up()
    w:advance(25)
    assert.same({ [WEB] = 31003 }, w:ports())
  end)

  for _, status in ipairs({ 403, 429, 500, 503 }) do
    it(("tries writes and deletions again for as long as they get %d"):format(status), function()
      local w = start({ settings = { ["services-enabled"] = true } })
      w:advance(20)
      w.consul.refuse = refuse_writes(status)
      w:apply(service("web", 31003))
      w:delete(service("api", 31002))
      w:advance(120)
      w.consul:up()
      w:advance(6)
      assert.same({ { [WEB] = 31003 }, { [WEB] = 31003 } }, { w:ports(), w:registered() })
    end)
  end

  it("lets no failing key hold up the others", function()
    local w = start({
      before = function(consul)
        consul:put(key("stale"), OLD_VALUE)
        consul.refuse = refuse_writes(413, API)
      end,
    })
    assert.same({ [WEB] = 31001 }, w:ports())
  end)

  it("logs failures as errors only after max-requeue-count of them", function()
    local w = start({ settings = { ["max-requeue-count"] = 2 } })
    w.consul.refuse = refuse_writes(500)
    w:apply(service("web", 31003))
    w:advance(1)
    assert.same({ "warn", "warn", "error", "error" }, w:logged("a call to Consul failed"))
  end)

  it("names the datacenter for all keys but the lock, and sends the token with everything", function()
    local w = start({ env = { KSE_CONSUL_DATACENTER = "far", CONSUL_HTTP_TOKEN = "the-token" } })
    w:delete(service("api", 31002))
    assert.same({ [WEB] = 31001 }, w:ports())
    for _, request in ipairs(w.consul.requests) do
      local is_local = request.path:find("leadership") or request.path:find("session")
      assert.equal(not is_local and "far" or nil, request.query.dc, request.url)
      assert.equal("the-token", request.headers["x-consul-token"])
    end
  end)
end)
