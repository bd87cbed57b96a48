local fixtures = require("spec.ingress.fixtures")
local scenario = require("spec.ingress.scenario")

local GATEWAY = scenario.GATEWAY
local change, remove = scenario.change, scenario.remove

local OWN_GATEWAY, WILDCARD_COPY = "shop-3797421420", "certs--star-wildcard"

local function cert()
  return fixtures.secret("store", "cert")
end

local function star()
  return fixtures.wildcard_secret("certs", "star")
end

local function secured(name, secret, namespace)
  return fixtures.ingress(name, { tls = { fixtures.tls({ name .. ".example.com" }, secret) } }, namespace)
end

local function copies(t)
  return scenario.names(t, "v1/Secret", "istio-system")
end

local function copy_name(t, ingress_name, secret)
  return ingress_name
    .. "-"
    .. t:get("v1/Secret", secret.metadata.namespace, secret.metadata.name).metadata.uid
end

local function deletions(t)
  local found = {}
  for _, write in ipairs(t.writes) do
    if write.verb == "delete" then
      found[#found + 1] = write.name
    end
  end
  return found
end

local function set_class(t, class)
  t:patch(fixtures.ingress("shop"), { metadata = { annotations = { [fixtures.CLASS] = class } } })
  t:settle()
end

describe("the Gateways of an Ingress", function()
  it("number its certificates rule by rule, passing over wildcards and unused entries", function()
    local near = fixtures.secret("istio-system", "near")
    local shop = fixtures.ingress("shop", {
      httpOption = "Redirected",
      rules = { fixtures.rule({ "c.com" }), fixtures.rule({ "b.com" }), fixtures.rule({ "a.com" }) },
      tls = {
        fixtures.tls({ "a.com" }, cert()),
        fixtures.tls({ "b.com", "x.com" }, near),
        fixtures.tls({ "c.com" }, star()),
        fixtures.tls({ "unused.com" }, fixtures.secret("store", "absent")),
      },
    })
    local t = scenario.start({ cert(), near, star(), shop })
    local function https(hosts, name, credential)
      local port = { name = name, number = 443, protocol = "HTTPS" }
      return { hosts = hosts, port = port, tls = { mode = "SIMPLE", credentialName = credential } }
    end
    assert.same({
      https({ "b.com", "x.com" }, "store/shop:0", "near"),
      https({ "a.com" }, "store/shop:1", copy_name(t, "shop", cert())),
      {
        hosts = { "a.com", "b.com", "c.com" },
        port = { name = "http-server", number = 80, protocol = "HTTP" },
        tls = { httpsRedirect = true },
      },
    }, t:get(GATEWAY, "store", OWN_GATEWAY).spec.servers)
    assert.same({
      selector = { app = "proxy" },
      servers = { https({ "example.com", "*.example.com" }, "https", WILDCARD_COPY) },
    }, t:get(GATEWAY, "certs", "wildcard-274c0f51").spec)
    assert.same(
      { "certs/wildcard-274c0f51", "store/" .. OWN_GATEWAY },
      t:get(scenario.VIRTUAL_SERVICE, "store", "shop-ingress").spec.gateways
    )
  end)

  it("serve cluster-local hosts only while cluster-local-domain-tls is enabled", function()
    local hosts = { "shop.store.svc.cluster.local" }
    local shop = fixtures.ingress(
      "shop",
      { rules = { fixtures.rule(hosts, "ClusterLocal") }, tls = { fixtures.tls(hosts, star()) } }
    )
    local t = scenario.start({
      fixtures.config("config-network", { ["cluster-local-domain-tls"] = "ENABLED" }),
      star(),
      shop,
    })
    local gateway = t:list(GATEWAY, { namespace = "store" })[1]
    assert.same({
      {
        hosts = hosts,
        port = { name = "store/shop:0", number = 8444, protocol = "HTTPS" },
        tls = { mode = "SIMPLE", credentialName = copy_name(t, "shop", star()) },
      },
    }, gateway.spec.servers)
    assert.same(
      { "knative-serving/knative-local-gateway", "store/" .. gateway.metadata.name },
      t:get(scenario.VIRTUAL_SERVICE, "store", "shop-ingress").spec.gateways
    )

    change(t, fixtures.config("config-network"))
    assert.same({ {}, {} }, { scenario.names(t, GATEWAY, "store"), copies(t) })
  end)

  it("go, with the copies, when no gateway is configured", function()
    local t = scenario.start({ cert(), star(), secured("shop", cert()), secured("blog", star()) })
    t:delete(cert())
    change(t, fixtures.config("config-istio", { ["external-gateways"] = "[]", ["local-gateways"] = "[]" }))
    assert.same(
      { {}, {}, "True" },
      { scenario.names(t, GATEWAY, "store"), copies(t), scenario.ready(t, "shop") }
    )
  end)

  it("have only their spec repaired", function()
    local t = scenario.start({ cert(), secured("shop", cert()) })
    local right = t:get(GATEWAY, "store", OWN_GATEWAY).spec
    local edited = fixtures.object(GATEWAY, "store", OWN_GATEWAY, { spec = { selector = { app = "other" } } })
    edited.metadata.labels = { team = "a" }
    t:delete(edited)
    change(t, edited)
    local live = t:get(GATEWAY, "store", OWN_GATEWAY)
    assert.same({ right, { team = "a" } }, { live.spec, live.metadata.labels, live.metadata.ownerReferences })
  end)

  it("pass from a wildcard Secret to its successor", function()
    local t = scenario.start({ star(), secured("shop", star()) })
    local gateway = t:get(GATEWAY, "certs", "wildcard-274c0f51")
    local uid = gateway.metadata.ownerReferences[1].uid
    gateway.metadata.ownerReferences[1].uid = "that-of-an-earlier-secret"
    change(t, gateway)
    assert.equal(uid, t:get(GATEWAY, "certs", "wildcard-274c0f51").metadata.ownerReferences[1].uid)
  end)
end)

describe("a public certificate", function()
  for problem, secret in pairs({
    ["it has no tls.crt"] = fixtures.object("v1/Secret", "store", "cert"),
    ["tls.crt is not a certificate"] = fixtures.object(
      "v1/Secret",
      "store",
      "cert",
      { data = { ["tls.crt"] = "eA==" } }
    ),
    ["its certificate has no DNS names"] = fixtures.secret("store", "cert", ""),
    ['its certificate\'s DNS name "localhost" has no dot'] = fixtures.secret("store", "cert", "localhost"),
  }) do
    it("is refused when " .. problem, function()
      local t = scenario.start({ secret, secured("shop", secret) }, { allow_errors = { problem } })
      assert.same({ "Unknown ReconcileIngressFailed", {} }, { scenario.ready(t, "shop"), copies(t) })
      assert.matches(
        "Secret store/cert is unusable: " .. problem,
        scenario.messages(t, "InternalError")[1],
        1,
        true
      )
    end)
  end
end)

describe("a copy", function()
  it("names a long origin in an annotation, and goes before its Ingress does", function()
    local long = fixtures.secret("store", ("s"):rep(70))
    local t = scenario.start({ long, secured("shop", long) })
    local copy = t:get("v1/Secret", "istio-system", copy_name(t, "shop", long)).metadata
    assert.same(
      { ["networking.internal.knative.dev/originSecretName"] = long.metadata.name },
      copy.annotations
    )

    local lift = t:fail({ verb = "delete", kind = "v1/Secret" })
    remove(t, secured("shop", long))
    assert.is_not_nil(t:get(scenario.INGRESS, "store", "shop"))
    lift()
    t:advance(5)
    assert.same({ {}, {} }, { copies(t), t:list(scenario.INGRESS) })
  end)

  it("is replaced when its origin is made again", function()
    local t = scenario.start({ cert(), secured("shop", cert()) })
    t:delete(cert())
    change(t, cert())
    assert.same({ copy_name(t, "shop", cert()) }, copies(t))
  end)

  it("goes if its Ingress stopped needing it while the controller was down", function()
    local t = scenario.start({ cert(), star(), secured("shop", cert()), secured("blog", star()) })
    t:stop()
    t:apply({ fixtures.ingress("shop"), fixtures.ingress("blog") })
    t:restart()
    assert.same({}, copies(t))
  end)

  it("goes with its Ingress, though others use the same origin", function()
    local t = scenario.start({ cert(), secured("shop", cert()), secured("shop-2", cert()) })
    remove(t, secured("shop", cert()))
    assert.same({ copy_name(t, "shop", cert()) }, deletions(t))
  end)

  it("holds up the deletion of its Ingress while the cache may be behind", function()
    local shop = secured("shop", cert())
    local t = scenario.start({ cert(), shop })
    local lift = t:fail({ verb = "delete" })
    remove(t, shop)
    local resume = t:pause_watches()
    lift()
    t:advance(60)
    assert.same({ "shop" }, scenario.names(t, scenario.INGRESS, "store"))
    resume()
    t:advance(1)
    assert.same({ {}, {} }, { scenario.names(t, scenario.INGRESS, "store"), copies(t) })
  end)

  for how, users in pairs({
    ["a wildcard"] = { secured("shop", star()), secured("blog", star()) },
    ["a name"] = { secured("shop", cert()), secured("shop", cert(), "outlet") },
  }) do
    it("stays until the last Ingress has gone that shares " .. how, function()
      local t = scenario.start({ cert(), star(), users[1], users[2] })
      t:stop()
      t:delete(users[1])
      t:restart()
      t:advance(5)
      assert.same({ {}, 1 }, { deletions(t), #t:list(scenario.INGRESS) })
      remove(t, users[2])
      assert.same({}, copies(t))
    end)
  end

  it("stays while one Ingress hands a wildcard over to another", function()
    local slow = "return { spec = function(spec, _, ctx) ctx:sleep(spec.tls and 0.5 or 0) return spec end }"
    local objects = { star(), secured("shop", star()), fixtures.ingress("blog") }
    local t = scenario.start(objects, { modules = { ["ingress.hooks"] = slow } })
    t:apply({ fixtures.ingress("shop"), secured("blog", star()) })
    t:settle()
    assert.same({ OWN_GATEWAY }, deletions(t))
  end)

  it("stays while its Ingress fails, and holds up no other's deletion", function()
    local objects = { cert(), star(), secured("shop", cert()), secured("blog", star()) }
    local t = scenario.start(objects, { allow_errors = { "does not exist" } })
    local name = copy_name(t, "shop", cert())
    t:delete(cert())
    t:restart()
    remove(t, secured("blog", star()))
    assert.same({ name }, copies(t))
  end)

  it("stays while its Ingress moves to another class and back", function()
    local t = scenario.start({ star(), secured("shop", star()) })
    set_class(t, "other")
    t:restart()
    set_class(t, fixtures.ISTIO)
    assert.same({ {}, { WILDCARD_COPY } }, { deletions(t), copies(t) })
  end)

  it("stays when a hook asked for it, even through a bad start", function()
    local hook = [[return { spec = function(spec)
      spec.tls = { { hosts = spec.rules[1].hosts, secretNamespace = "certs", secretName = "star" } }
      return spec
    end }]]
    local t = scenario.start(
      { star(), fixtures.ingress("shop") },
      { modules = { ["ingress.hooks"] = hook }, allow_errors = true }
    )
    for _, needed in ipairs({ star(), fixtures.config("config-istio") }) do
      t:delete(needed)
      t:restart()
      change(t, needed)
    end
    assert.same({ {}, { WILDCARD_COPY } }, { deletions(t), copies(t) })
  end)

  it("is left alone if it is named after no Ingress", function()
    local labels = {
      ["networking.internal.knative.dev/originSecretName"] = "cert",
      ["networking.internal.knative.dev/originSecretNamespace"] = "store",
    }
    local t = scenario.start({ cert(), secured("shop", cert()) })
    local strangers = { copy_name(t, "other", cert()), "shop-by-hand" }
    for _, name in ipairs(strangers) do
      change(t, fixtures.object("v1/Secret", "istio-system", name, { metadata = { labels = labels } }))
    end
    remove(t, secured("shop", cert()))
    assert.same(strangers, copies(t))
  end)
end)
