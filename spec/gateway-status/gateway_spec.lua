local f = require("spec.gateway-status.fixtures")
local json = require("moonloop.json")

local function start(objects, service)
  return f.start(objects, { settings = { service = service or "edge/proxy" } })
end

local function balancer(ingress)
  return f.service("edge/proxy", { type = "LoadBalancer" }, ingress)
end

describe("a Gateway", function()
  for reason, spec in pairs({
    InvalidParameters = {
      infrastructure = { parametersRef = { group = "", kind = "ConfigMap", name = "knobs" } },
    },
    UnsupportedAddress = { addresses = { { type = "NamedAddress", value = "mine" } } },
  }) do
    it("loses its listeners and addresses when rejected with " .. reason, function()
      local t = start({ f.gateway("front"), balancer({ { ip = "192.0.2.1" } }) })
      f.apply(t, f.gateway("front", spec))
      local status = f.status(t, f.gateway("front"))
      assert.same({ Accepted = "False/" .. reason, Programmed = "False/Invalid" }, f.verdicts(status))
      assert.same({ "[]", "[]" }, { json.encode(status.listeners), json.encode(status.addresses) })
    end)
  end

  it("is accepted while any listener is usable", function()
    local odd = f.listener("odd", { protocol = "GOPHER", port = 70 })
    local some, none =
      f.gateway("some", { listeners = { f.listener("web"), odd } }),
      f.gateway("none", { listeners = { odd } })
    local t = start({ some, none, balancer({ { ip = "192.0.2.1" } }), f.slice("edge/proxy") })
    assert.same(
      { Accepted = "True/ListenersNotValid", Programmed = "True/Programmed" },
      f.verdicts(f.status(t, some))
    )
    assert.same(
      { Accepted = "False/ListenersNotValid", Programmed = "False/Invalid" },
      f.verdicts(f.status(t, none))
    )
    assert.same(
      { "True/Programmed", "False/Invalid" },
      f.each_verdict(f.status(t, some).listeners, "Programmed")
    )
  end)

  it("keeps its last status when it stops being ours", function()
    local t = start({ f.gateway("front"), f.class("theirs", { controllerName = f.THEM }) })
    local before = f.status(t, f.gateway("front"))
    f.apply(t, f.gateway("front", { gatewayClassName = "theirs" }))
    assert.same(before, f.status(t, f.gateway("front")))
  end)

  it("yields to an older Gateway of ours, and to no other, under single-gateway", function()
    local old, new = f.gateway("z-old"), f.gateway("new")
    local t = f.start(
      { f.gateway("alien", { gatewayClassName = "theirs" }) },
      { settings = { ["single-gateway"] = true } }
    )
    f.apply(t, old)
    f.apply(t, { new, f.route("home", { parentRefs = { { name = "new" } } }) })
    assert.equal("True/Accepted", f.verdicts(f.status(t, old)).Accepted)
    assert.same(
      { Accepted = "False/GatewayConflict", Programmed = "False/GatewayConflict" },
      f.verdicts(f.status(t, new))
    )
    assert.same({ "False/GatewayIgnored" }, f.each_verdict(f.status(t, f.route("home")).parents, "Accepted"))
    f.delete(t, old)
    assert.same({ 1 }, f.counts(t, new))
  end)
end)

describe("the data plane", function()
  local mixed = balancer({
    { hostname = "lb.example" },
    { ip = "192.0.2.1", hostname = "a.example" },
    { ip = "2001:db8::1" },
    { ip = "192.0.2.1" },
  })
  for name, case in pairs({
    ["lists IPs before hostnames, each once"] = {
      mixed,
      nil,
      { "192.0.2.1", "2001:db8::1", "lb.example" },
      "True/Programmed",
    },
    ["prefers externalIPs"] = {
      f.service("edge/proxy", { externalIPs = { "192.0.2.7" }, clusterIPs = { "10.0.0.7" } }),
      nil,
      { "192.0.2.7" },
      "True/Programmed",
    },
    ["falls back to clusterIPs"] = {
      f.service("edge/proxy", { clusterIPs = { "10.0.0.7" } }),
      nil,
      { "10.0.0.7" },
      "True/Programmed",
    },
    ["has no address when headless"] = {
      f.service("edge/proxy", { clusterIPs = { "None" } }),
      nil,
      {},
      "False/AddressNotAssigned",
    },
    ["waits for its load balancer"] = {
      f.service("edge/proxy", { type = "LoadBalancer", clusterIPs = { "10.0.0.7" } }),
      nil,
      {},
      "False/AddressNotAssigned",
    },
    ["grants a request however it is spelt"] = {
      mixed,
      { { value = "2001:DB8:0::1" } },
      { "2001:db8::1" },
      "True/Programmed",
    },
    ["grants a whole type"] = { mixed, { { type = "Hostname" } }, { "lb.example" }, "True/Programmed" },
    ["grants what it can"] = {
      mixed,
      { { value = "192.0.2.1" }, { value = "192.0.2.9" } },
      { "192.0.2.1" },
      "False/AddressNotUsable",
    },
    ["cannot grant a type that it lacks"] = {
      balancer({ { ip = "192.0.2.1" } }),
      { { type = "Hostname" } },
      {},
      "False/AddressNotUsable",
    },
  }) do
    it(name, function()
      local gateway = f.gateway("front", { addresses = case[2] })
      local status = f.status(start({ gateway, case[1], f.slice("edge/proxy") }), gateway)
      assert.same({ case[3], case[4] }, { f.pluck(status.addresses, "value"), f.verdicts(status).Programmed })
    end)
  end

  for name, slice in pairs({
    ["null endpoints"] = f.slice("edge/proxy", json.null),
    ["no ready endpoint"] = f.slice("edge/proxy", { { conditions = { ready = false } } }),
    ["endpoints only in another namespace"] = f.slice("shop/proxy"),
  }) do
    it("is pending, with its addresses listed, given " .. name, function()
      local status =
        f.status(start({ f.gateway("front"), balancer({ { ip = "192.0.2.1" } }), slice }), f.gateway("front"))
      assert.same(
        { { "192.0.2.1" }, "False/Pending" },
        { f.pluck(status.addresses, "value"), f.verdicts(status).Programmed }
      )
      assert.same({ "False/Pending" }, f.each_verdict(status.listeners, "Programmed"))
    end)
  end

  for _, annotation in ipairs({ "", "proxy", "edge/proxy/80", "edge/missing" }) do
    it(("does not fall back to the setting from the annotation %q"):format(annotation), function()
      local gateway = f.gateway("front")
      gateway.metadata.annotations = { ["moonloop.dev/service"] = annotation }
      local status = f.status(start({ gateway, mixed, f.slice("edge/proxy") }), gateway)
      assert.equal("False/Pending", f.verdicts(status).Programmed)
      assert.matches(
        'setting "service" or the annotation moonloop.dev/service',
        status.conditions[2].message,
        1,
        true
      )
    end)
  end

  it("lists 16 addresses, and warns once of the rest", function()
    local ingress = {}
    for i = 1, 17 do
      ingress[i] = { ip = "192.0.2." .. i }
    end
    local t = start({ f.gateway("front"), balancer(ingress) })
    f.apply(t, f.route("home"))
    assert.equal(16, #f.status(t, f.gateway("front")).addresses)
    assert.same(
      { "The status of Gateway shop/front has no room for address 192.0.2.17: the limit is 16 addresses" },
      f.pluck(t.events, "message")
    )
  end)
end)
