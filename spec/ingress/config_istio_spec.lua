local config_istio = require("ingress.config_istio")

local SETTINGS = { ["system-namespace"] = "sys", ["cluster-domain"] = "corp" }
local DEFAULT_LOCAL = {
  namespace = "sys",
  name = "knative-local-gateway",
  service = "knative-local-gateway.istio-system.svc.corp",
}
local MAIN = "{name: main, namespace: a, service: main.a.svc.}"

local function parse(data)
  return config_istio.parse(data, SETTINGS)
end

describe("config-istio", function()
  it("gives Knative's gateways for a side that is absent or blank", function()
    local public = {
      namespace = "sys",
      name = "knative-ingress-gateway",
      service = "istio-ingressgateway.istio-system.svc.corp",
    }
    assert.same(
      { ExternalIP = { public }, ClusterLocal = { DEFAULT_LOCAL } },
      parse({ ["local-gateways"] = " \n" })
    )
  end)

  it("gives none for an empty list", function()
    assert.same(
      { ExternalIP = {}, ClusterLocal = { DEFAULT_LOCAL } },
      parse({ ["external-gateways"] = "[]" })
    )
  end)

  it("reads one key for each gateway, in key order", function()
    assert.same({
      { namespace = "edge", name = "a.b", service = "one.edge.svc" },
      { namespace = "sys", name = "main", service = "two.sys.svc" },
    }, parse({ ["gateway.main"] = "two.sys.svc", ["gateway.edge.a.b"] = "one.edge.svc" }).ExternalIP)
  end)

  it("selects the gateways that match, or else the default", function()
    local sides = parse({
      ["external-gateways"] = ([[
        - %s
        - {Name: one, namespace: a, service: one.a.svc, labelSelector: {matchLabels: {tier: 1}}}
        - name: "any" # whatever the tier
          namespace: a
          service: one.a.svc
          labelSelector:
            matchExpressions: [{key: tier, operator: Exists}]
      ]]):format(MAIN),
    })
    local function selected(labels)
      local found = {}
      for index, gateway in ipairs(config_istio.select(sides, labels).ExternalIP) do
        found[index] = gateway.name
      end
      return found
    end
    assert.same({ "one", "any" }, selected({ tier = "1" }))
    assert.same({ "any" }, selected({ tier = "2" }))
    assert.same({ "main" }, selected(nil))
    assert.same(
      { { namespace = "a", name = "main" }, { namespace = "a", name = "one" } },
      config_istio.services(sides.ExternalIP)
    )
  end)

  local function with_selector(selector)
    return ("[%s, {name: b, namespace: a, service: b.a.svc, labelSelector: %s}]"):format(MAIN, selector)
  end

  for _, case in ipairs({
    { "[", "is not YAML" },
    { MAIN, "is not a list" },
    { "[main]", "[0]: it is not a map" },
    { "[{name: a, namespace: ~, service: a.b.c}]", "it has no namespace" },
    { "[{name: a, namespace: b, service: 'http://a.b'}]", "is not a DNS name" },
    { with_selector("null"), "exactly one entry without a labelSelector, and has 2" },
    { "[{name: a, namespace: b, service: a.b.c, labelSelector: {}}]", "and has 0" },
    { with_selector("{tier: gold}"), "only matchLabels and matchExpressions" },
    { with_selector("{matchExpressions: [{key: a, operator: In}]}"), "needs a list of values" },
  }) do
    it("is refused with: " .. case[2], function()
      local sides, problem = parse({ ["local-gateways"] = case[1] })
      assert.is_nil(sides)
      assert.matches(case[2], problem, 1, true)
    end)
  end

  it("is refused when it mixes the two forms", function()
    assert.same(
      { nil, "local-gateways cannot be used together with gateway.a" },
      { parse({ ["local-gateways"] = "", ["gateway.a"] = "a.b.c" }) }
    )
  end)
end)
