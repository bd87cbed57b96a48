local testing = require("moonloop.testing")

local CLUSTER = [[
apiVersion: v1
kind: ConfigMap
metadata: {name: config-network, namespace: knative-serving}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-istio, namespace: knative-serving}
data: {external-gateways: "[]", local-gateways: "[]"}
]]

local INGRESS = [[
apiVersion: networking.internal.knative.dev/v1alpha1
kind: Ingress
metadata:
  name: shop
  namespace: store
  annotations: {networking.knative.dev/ingress.class: istio.ingress.networking.knative.dev}
spec:
  rules:
    - hosts: [shop.store.svc.cluster.local]
      visibility: ClusterLocal
      http:
        paths:
          - splits: [{serviceNamespace: store, serviceName: shop-v1, servicePort: 80}]
]]

local function start(timeout)
  local ingress = testing.yaml(INGRESS)[1]
  ingress.metadata.annotations["example.com/timeout"] = timeout
  return testing.start("ingress", { objects = { testing.yaml(CLUSTER), ingress } })
end

local function timeouts(t)
  local found = {}
  for index, route in
    ipairs(t:get("networking.istio.io/v1beta1/VirtualService", "store", "shop-mesh").spec.http)
  do
    found[index] = route.timeout or "none"
  end
  return found
end

describe("the timeout hook", function()
  it("gives every route the annotation's timeout", function()
    assert.same({ "90s", "90s" }, timeouts(start("90s")))
  end)

  it("takes it away with the annotation", function()
    local t = start("90s")
    t:apply(testing.yaml(INGRESS))
    t:settle()
    assert.same({ "none", "none" }, timeouts(t))
  end)

  it("warns of a value that is not in seconds, and still routes", function()
    local t = start("soon")
    assert.same({ "none", "none" }, timeouts(t))
    assert.equal("InvalidTimeout", t.events[2].reason)
  end)
end)
