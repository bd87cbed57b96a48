local annotations = require("export.annotations")
local entries = require("export.entries")
local fixtures = require("spec.export.fixtures")

local function build(given, ports, ingress_port)
  local service = fixtures.service("web", 31001, given, { ports = ports })
  return entries.build(service, annotations.parse(service), "east", ingress_port)
end

describe("export.entries", function()
  it("gives each port an entry, and names an unnamed one by its number", function()
    local built = build(
      {},
      { { name = "http", port = 80, nodePort = 31001 }, { port = 25, nodePort = 31002 } }
    )
    assert.same({ "east-shop-web-http", "east-shop-web-25" }, { entries.id(built[1]), entries.id(built[2]) })
    assert.same({
      ClusterName = "east",
      port = 31002,
      service_per_cluster = true,
      health_check_port = 31002,
      backend_protocol = "http",
      custom_attrs = {},
    }, built[2].value)
  end)

  it("uses port 0 where there is no node port", function()
    local value = build({}, { { name = "http", port = 80 } })[1].value
    assert.same({ port = 0 }, { port = value.port, health_check_port = value.health_check_port })
  end)

  it("puts the prefix first in the id, and the cluster only if it is per cluster", function()
    assert.equal("00-east-shop-web-http", entries.id(build({ ["id-prefix"] = "00" })[1]))
    assert.equal("shop-web-http", entries.id(build({ ["load-balancer-service-per-cluster"] = "F" })[1]))
  end)

  it("takes the ingress port for traffic and health, and gains an SNI name", function()
    local value = build({}, nil, 31443)[1].value
    assert.same(
      { 31443, 31443, "http.web.shop.local" },
      { value.port, value.health_check_port, value.ingress_sni }
    )
  end)

  it("keeps an annotated health check port behind an ingress", function()
    assert.equal(
      31001,
      build({ ["load-balancer-health-check-port"] = "31001" }, nil, 31443)[1].value.health_check_port
    )
  end)

  it("uses default in the SNI name for a port name that starts with a digit", function()
    assert.equal(
      "default.web.shop.local",
      build({}, { { name = "8x", port = 80 } }, 31443)[1].value.ingress_sni
    )
  end)

  it("finds the ingress port by name only", function()
    local ingress = fixtures.service("proxy", 31443)
    assert.equal(31443, entries.ingress_port(ingress, "http"))
    assert.is_nil(entries.ingress_port(ingress, "80"))
  end)

  it("gives each entry its own custom attributes, for hooks to change", function()
    local built = build(
      { ["custom-attrs"] = '{"a":1}' },
      { { name = "a", port = 1 }, { name = "b", port = 2 } }
    )
    built[1].value.custom_attrs.a = 2
    assert.same({ a = 1 }, built[2].value.custom_attrs)
  end)
end)
