local json = require("moonloop.json")
local s = require("spec.ingress-gateway.scenario")

local function status(t)
  return t:get(s.INGRESS, "store", "shop").status
end

local function route(t)
  return t:get(s.ROUTE, "store", "shop.example.com")
end

describe("an Ingress", function()
  it("becomes ready, with the addresses of both gateways", function()
    local t = s.start({ s.shop() })
    assert.same({ "True", "True", "True" }, s.conditions(t, "shop"))
    assert.subset({
      observedGeneration = 1,
      publicLoadBalancer = { ingress = { { domainInternal = "public.edge.svc.cluster.local" } } },
      privateLoadBalancer = { ingress = { { domainInternal = "local.edge.svc.cluster.local" } } },
    }, status(t))
    assert.same(
      { "ingresses.networking.internal.knative.dev" },
      t:get(s.INGRESS, "store", "shop").metadata.finalizers
    )
  end)

  it("costs no write and no probe at a restart", function()
    local t = s.start({ s.shop() })
    t.probes = {}
    s.assert_quiet_restart(t)
    assert.same({}, t.probes)
  end)

  it("is probed only once its route is accepted", function()
    local t = s.start({ s.shop() }, { crds = {} })
    t:set_status(route(t), { parents = { s.ACCEPTED.parents[1], { conditions = json.array() } } })
    t:advance(1)
    assert.same({ { s.WAITING, "Unknown", s.WAITING }, {} }, { s.conditions(t, "shop"), t.probes })
    t:set_status(route(t), s.ACCEPTED)
    t:settle()
    assert.same({ s.WAITING, "True", s.WAITING }, s.conditions(t, "shop"))
    t:advance(1)
    assert.equal("True", s.ready(t))
  end)

  it("is probed again when it is made again", function()
    local t = s.start({ s.shop() })
    t:delete(s.shop())
    t:settle()
    t.statuses.v1 = 503
    s.change(t, s.shop())
    assert.equal(s.WAITING, s.ready(t))
  end)

  it("takes the routes of a deleted namesake that the garbage collector has yet to reach", function()
    local left = route(s.start({ s.shop() }))
    left.metadata.ownerReferences[1].uid, left.metadata.uid = "gone", nil
    local t = s.start({ s.shop(), left })
    assert.equal(t:get(s.INGRESS, "store", "shop").metadata.uid, route(t).metadata.ownerReferences[1].uid)
    assert.same({ "True", 1 }, { s.ready(t), #t.probes })
  end)

  it("fails while the gateway has no pods, and goes on as soon as it has", function()
    local t = s.start({}, { allow_errors = { "no gateway pods available" } })
    s.change(t, s.endpoints("public"))
    s.change(t, s.shop())
    t:advance(100)
    assert.same({ "Unknown", "True", s.FAILED }, s.conditions(t, "shop"))
    assert.matches("no gateway pods available", s.messages(t, "InternalError")[1])
    s.change(t, s.endpoints("public", "10.0.0.1"))
    assert.equal("True", s.ready(t))
  end)

  for problem, rule in pairs({
    ["has no http paths"] = { hosts = { "a.example.com" } },
    ["has no hosts"] = s.rule(nil),
  }) do
    it("fails alone if a rule " .. problem, function()
      local t = s.start({ s.shop(), s.ingress("bad", { rules = { rule } }) }, { allow_errors = { problem } })
      assert.same({ "True", s.FAILED }, { s.ready(t), s.ready(t, "bad") })
      assert.same({ "spec.rules[0] " .. problem }, s.messages(t, "InternalError"))
    end)
  end

  it("is probed no more once it has another class", function()
    local t = s.start({})
    t:ignore("Ingress store/shop", "its finalizer and status are now the other implementation's")
    t.statuses.v1 = 503
    s.change(t, s.shop())
    t:patch(s.shop(), { metadata = { annotations = { ["networking.knative.dev/ingress.class"] = "other" } } })
    t:settle()
    t.probes = {}
    t:advance(60)
    assert.same({}, t.probes)
  end)

  for _, release in ipairs({ false, true }) do
    it(("of another class is left, and its routes %s"):format(release and "go if asked" or "stay"), function()
      local t = s.start({ s.shop() }, { settings = { ["release-on-class-change"] = release } })
      t:ignore("store/shop", "it is left as far as it had come, and the finalizer is the other's too")
      local moved = s.shop()
      moved.metadata.annotations["networking.knative.dev/ingress.class"] = "other"
      s.change(t, moved)
      assert.same({ "True", release }, { s.ready(t), route(t) == nil })
    end)
  end
end)

describe("config-gateway", function()
  it("moves routes to a new gateway, which the status names only once it has answered", function()
    local t = s.start({ s.shop(), s.gateway("new"), s.endpoints("new", "10.0.0.9") })
    t.down["10.0.0.9"] = true
    s.change(t, s.config("[{class: c, gateway: edge/new, service: edge/new, proxy-protocol-enabled: true}]"))
    assert.same({ "new", s.WAITING }, { route(t).spec.parentRefs[1].name, s.ready(t) })
    assert.equal("public.edge.svc.cluster.local", status(t).publicLoadBalancer.ingress[1].domainInternal)
    t.down = {}
    t:advance(10)
    assert.equal("new.edge.svc.cluster.local", status(t).publicLoadBalancer.ingress[1].domainInternal)
    assert.subset({ ip = "10.0.0.9", proxy_protocol = true }, t.probes[#t.probes])
    assert.is_nil(t.probes[1].proxy_protocol)
  end)

  local addresses = { IPAddress = { ip = "10.0.0.7" }, Hostname = { domainInternal = "lb.test" } }
  for type, address in pairs(addresses) do
    it("with no service uses the Gateway's " .. type, function()
      local value = address.ip or address.domainInternal
      local options =
        { config = s.config("[{class: c, gateway: edge/public}]"), allow_errors = { "has no address" } }
      local t = s.start({ s.shop() }, options)
      assert.equal(s.FAILED, s.ready(t))
      s.change(t, s.gateway("public", { addresses = { { type = type, value = value } } }))
      assert.same({ ingress = { address } }, status(t).publicLoadBalancer)
      assert.subset({ { ip = value, port = 80 } }, t.probes)
    end)
  end

  it("that names a missing Gateway shows in the status", function()
    local t = s.start({ s.shop() }, { config = s.config(nil, "[{class: c, gateway: edge/gone}]") })
    assert.subset(
      { status = "False", reason = "GatewayDoesNotExist", message = "could not find Gateway edge/gone" },
      status(t).conditions[3]
    )
  end)

  for _, blank in ipairs({ "", "[]", "# none\r\n" }) do
    it(("means Istio's gateway by %q"):format(blank), function()
      local t = s.start({ s.shop() }, { config = s.config(blank), crds = {} })
      assert.subset({ namespace = "istio-system", name = "knative-gateway" }, route(t).spec.parentRefs[1])
      assert.same({ request = "0s" }, route(t).spec.rules[1].timeouts)
    end)
  end

  for text, problem in pairs({
    ["[{class: c, gateway: a/b}, {class: c, gateway: a/c}]"] = "a list of one gateway",
    ["{class: c, gateway: a/b}"] = "a list of one gateway",
    ["[{class: c}]"] = "gateway must be",
    ["[{class: c, gateway: a/B}]"] = "gateway must be",
    ["[{class: c, gateway: a/b, service: b}]"] = "service must be",
    ["[{class: ' ', gateway: a/b}]"] = "class is required",
    ["[{class: c, gateway: a/b, supported-features: x}]"] = "must be a list",
    ["[{class: c, gateway: a/b, proxy-protocol-enabled: 1}]"] = "true or false",
    ["[{"] = "line",
  }) do
    it("keeps its last good data in place of " .. text, function()
      local t = s.start({ s.shop() })
      t.writes, t.logs = {}, {}
      s.change(t, s.config(text))
      assert.same({}, t.writes)
      assert.matches("^external%-gateways: .*" .. problem, t.logs[1].fields.error)
    end)
  end

  it("that has never been good leaves Ingresses untouched", function()
    local t = s.start({ s.shop() }, { config = s.config("[{"), allow_errors = { "NotConfigured" } })
    assert.same({ {}, {} }, { t.writes, t.events })
    s.change(t, s.config())
    assert.equal("True", s.ready(t))
  end)
end)

describe("hooks", function()
  it("change the spec, the routes, the listeners and the probes", function()
    local hooks = function()
      return {
        spec = function(spec)
          spec.rules[1].http.paths[1].splits[1].serviceName = "hooked"
          return spec
        end,
        http_route = function(wanted)
          wanted.spec.rules[2].timeouts = { request = "9s" }
          return wanted
        end,
        listener = function(listener)
          listener.tls.options = { min = "1.3" }
          return listener
        end,
        probe = function(probe)
          table.insert(probe.accept, { status = 403, pass = true })
          return probe
        end,
      }
    end
    local tls = { { hosts = { "shop.example.com" }, secretName = "cert", secretNamespace = "store" } }
    local t = s.start({ s.shop("v1", { tls = tls }) })
    t.statuses.hooked = 403
    t:reload({ modules = { ["ingress-gateway.hooks"] = hooks } })
    assert.same({ "v1", s.WAITING }, { s.traffic(t), s.ready(t) })
    t:advance(5)
    assert.same({ "hooked", "True" }, { s.traffic(t), s.ready(t) })
    assert.same({ request = "9s" }, route(t).spec.rules[2].timeouts)
    assert.same({ min = "1.3" }, t:get(s.GATEWAY, "edge", "public").spec.listeners[2].tls.options)
  end)

  it("that change the probes of one Ingress leave those of the others alone", function()
    local hooks = function()
      return {
        probe = function(probe, ingress)
          if ingress.metadata.name == "shop" then
            probe.headers.Authorization = "Bearer shop"
            table.insert(probe.accept, 1, { status = 301, pass = false })
          end
          return probe
        end,
      }
    end
    local t = s.start({ s.shop("v1", { httpOption = "Redirected" }) }, {
      modules = { ["ingress-gateway.hooks"] = hooks },
    })
    local rules = { s.rule({ "blog.example.com" }, nil, { s.path("v1") }) }
    s.change(t, s.ingress("blog", { httpOption = "Redirected", rules = rules }))
    local tokens = {}
    for _, probe in ipairs(t.probes) do
      tokens[probe.headers.host] = probe.headers.authorization or "none"
    end
    assert.same(
      { { ["shop.example.com"] = "Bearer shop", ["blog.example.com"] = "none" }, s.WAITING, "True" },
      { tokens, s.ready(t), s.ready(t, "blog") }
    )
  end)
end)
