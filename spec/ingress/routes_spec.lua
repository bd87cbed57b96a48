local fixtures = require("spec.ingress.fixtures")
local routes = require("ingress.routes")
local specs = require("ingress.spec")

local BOTH = { ExternalIP = { "sys/public" }, ClusterLocal = { "sys/local" } }

local function build(ingress, gateways)
  local plan = { ingress = ingress, spec = specs.default(ingress.spec), version = "v7", domain = "corp" }
  return routes.virtual_services(plan, gateways or BOTH)
end

local function with_both_rules()
  local rules = { fixtures.rule({ "shop.com" }), fixtures.rule({ "shop.store.svc.corp" }, "ClusterLocal") }
  return fixtures.ingress("shop", { rules = rules })
end

local function outline(virtual_services)
  local outlines = {}
  for index, each in ipairs(virtual_services) do
    outlines[index] = { each.metadata.name, each.spec.hosts, each.spec.gateways, #each.spec.http }
  end
  return outlines
end

describe("VirtualServices", function()
  it("serve the mesh and the gateways", function()
    assert.same({
      { "shop-mesh", { "shop.store", "shop.store.svc", "shop.store.svc.corp" }, { "mesh" }, 2 },
      {
        "shop-ingress",
        { "shop.com", "shop.store", "shop.store.svc", "shop.store.svc.corp" },
        { "sys/local", "sys/public" },
        4,
      },
    }, outline(build(with_both_rules())))
  end)

  it("serve only the mesh, by full names, without gateways", function()
    local built = build(with_both_rules(), { ExternalIP = {}, ClusterLocal = {} })
    assert.same({ { "shop-mesh", { "shop.store.svc.corp" }, { "mesh" }, 2 } }, outline(built))
  end)

  it("carry every annotation, and only the labels of the route", function()
    local ingress = fixtures.ingress("shop")
    ingress.metadata.labels = { ["serving.knative.dev/route"] = "r", team = "blue" }
    assert.same({
      name = "shop-ingress",
      namespace = "store",
      annotations = { [fixtures.CLASS] = fixtures.ISTIO },
      labels = { ["serving.knative.dev/route"] = "r", ["networking.internal.knative.dev/ingress"] = "shop" },
    }, build(ingress)[1].metadata)
  end)

  it("put a rule's probe routes before its plain ones", function()
    local detailed = {
      path = "/cart",
      rewriteHost = "cart.internal",
      headers = { Tag = { exact = "" } },
      appendHeaders = { Via = "edge" },
      splits = {
        fixtures.split({ servicePort = "http", percent = 0 }),
        fixtures.split({ servicePort = "81", percent = 100, appendHeaders = { Revision = "2" } }),
      },
    }
    local rule = fixtures.rule(
      { "shop.com" },
      nil,
      { detailed, { path = "", splits = { fixtures.split() } } }
    )
    local http = build(fixtures.ingress("shop", { rules = { rule } }))[1].spec.http

    local host = "shop-v1.store.svc.corp"
    local expected = {
      match = {
        {
          authority = { prefix = "shop.com" },
          gateways = { "sys/public" },
          uri = { prefix = "/cart" },
          headers = { Tag = { exact = "" } },
        },
      },
      route = {
        { destination = { host = host, port = {} } },
        {
          destination = { host = host, port = { number = 81 } },
          weight = 100,
          headers = { request = { set = { Revision = "2" } } },
        },
      },
      headers = { request = { set = { Via = "edge" } } },
      rewrite = { authority = "cart.internal" },
      retries = {},
    }
    assert.same(expected, http[3])
    expected.match[1].headers["K-Network-Hash"] = { exact = "override" }
    expected.headers.request.set["K-Network-Hash"] = "v7"
    assert.same(expected, http[1])
    assert.same({
      match = { { authority = { prefix = "shop.com" }, gateways = { "sys/public" } } },
      route = { { destination = { host = host, port = { number = 80 } }, weight = 100 } },
      retries = {},
    }, http[4])
  end)
end)
