local testing = require("moonloop.testing")

local objects = testing.yaml([[
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: shop, labels: { restart.example.com/enabled: "true" } }
spec:
  template:
    spec:
      containers:
        - { name: web, image: web, envFrom: [{ configMapRef: { name: flags } }] }
      volumes:
        - { name: pages, configMap: { name: pages, optional: true } }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: flags, namespace: shop }
data: { colour: red }
]])

describe("restart-on-change", function()
  local t

  local function template()
    t:settle()
    return t:get("apps/v1/Deployment", "shop", "web").spec.template
  end

  local function config_map(name, data)
    return {
      apiVersion = "v1",
      kind = "ConfigMap",
      metadata = { name = name, namespace = "shop" },
      data = data,
    }
  end

  before_each(function()
    t = testing.start("restart-on-change", { objects = objects })
  end)

  it("restarts nothing when it first sees a Deployment", function()
    assert.same(objects[1].spec.template, template())
  end)

  it("restarts when a ConfigMap in use changes or appears", function()
    local first = template()
    t:apply(config_map("flags", { colour = "blue" }))
    local second = template()
    assert.not_same(first, second)
    t:apply(config_map("pages", { index = "hi" }))
    assert.not_same(second, template())
  end)

  it("ignores other ConfigMaps, labels and its own restart", function()
    t.writes = {}
    t:apply(config_map("unused", { a = "b" }))
    t:patch(config_map("flags"), { metadata = { labels = { team = "shop" } } })
    t:restart()
    assert.same({}, t.writes)
  end)
end)
