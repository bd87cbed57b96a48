local hosts = require("ingress.hosts")

describe("hosts", function()
  it("expand to their short forms in the cluster's domain", function()
    assert.same(
      { "a.b", "a.b.svc", "a.b.svc.corp", "c.svc.cluster.local" },
      hosts.expand({ "c.svc.cluster.local", "a.b.svc.corp", "a.b" }, "corp")
    )
  end)

  it("lose the forms whose last label is a number, empty or too long", function()
    local given = { "a.123.svc.corp", "10.0.0.1", "dot.", "a." .. ("x"):rep(64) }
    assert.same({ "a.123.svc", "a.123.svc.corp" }, hosts.expand(given, "corp"))
  end)

  it("share a prefix that covers them", function()
    local given = { "shop.com.au", "shop.com", "a.b.svc.corp", "a.b.svc" }
    assert.same({ "a.b", "a.b.svc", "shop.com" }, hosts.prefixes(given, "corp"))
  end)
end)
