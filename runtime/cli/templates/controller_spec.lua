local testing = require("moonloop.testing")

local service = {
  apiVersion = "v1",
  kind = "Service",
  metadata = { name = "web", namespace = "shop", labels = { ["NAME"] = "true" } },
  spec = { ports = { { port = 80 } } },
}

describe("NAME", function()
  it("greets a labelled Service", function()
    local t = testing.start("NAME", { settings = { greeting = "hi" } })
    t:apply(service)
    t:settle()
    assert.same({ text = "hi web" }, t:get("v1/ConfigMap", "shop", "web-NAME").data)
  end)

  it("repairs a greeting that someone has changed", function()
    local t = testing.start("NAME", { objects = { service } })
    t:patch(t:get("v1/ConfigMap", "shop", "web-NAME"), { data = { text = "go away" } })
    t:settle()
    assert.same({ text = "hello web" }, t:get("v1/ConfigMap", "shop", "web-NAME").data)
  end)

  it("removes the greeting with the label", function()
    local t = testing.start("NAME", { objects = { service } })
    t:patch(service, { metadata = { labels = { ["NAME"] = "false" } } })
    t:settle()
    assert.same({}, t:list("v1/ConfigMap"))
  end)
end)
