local names = require("ingress.names")

local SERVICE = { namespace = "istio-system", name = "istio-ingressgateway" }

describe("names", function()
  it("of VirtualServices get a digest only past 63 characters", function()
    assert.equal(("n"):rep(55) .. "-ingress", names.virtual_service(("n"):rep(55), "-ingress"))
    assert.equal(
      ("n"):rep(26) .. "80118a01221f893c08966efb4659e0bc-mesh",
      names.virtual_service(("n"):rep(60), "-mesh")
    )
  end)

  it("of Gateways are DNS labels that differ by visibility", function()
    assert.equal("shop-3797421420", names.gateway("shop", SERVICE, "ExternalIP"))
    assert.equal("shop-975966116", names.gateway("shop", SERVICE, "ClusterLocal"))
    assert.equal("31719666-3797421420", names.gateway("a.b", SERVICE, "ExternalIP"))
    assert.equal(("n"):rep(52) .. "-3797421420", names.gateway(("n"):rep(63), SERVICE, "ExternalIP"))
    assert.equal("2798460097-3797421420", names.gateway(("s"):rep(64), SERVICE, "ExternalIP"))
    assert.equal("wildcard-274c0f51", names.wildcard_gateway("star", SERVICE))
  end)

  it("of long origins are shortened to a label value", function()
    assert.equal(("s"):rep(63), names.origin_label(("s"):rep(63)))
    assert.equal(("s"):rep(52) .. "-2798460097", names.origin_label(("s"):rep(64)))
  end)

  it("of copies lead back to their Ingress", function()
    assert.equal(
      "shop-2",
      names.ingress_of_copy(names.copy("shop-2", "0a1b2c3d-0000-4000-8000-0123456789ab"))
    )
    assert.is_nil(names.ingress_of_copy("shop-cert"))
  end)
end)
