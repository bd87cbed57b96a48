local f = require("spec.gateway-status.fixtures")
local pems = require("spec.gateway-status.pems")

local function judged(listeners, objects, options)
  local gateway = f.gateway("front", { listeners = listeners })
  local t = f.start({ gateway, unpack(objects or {}) }, options)
  return f.status(t, gateway).listeners, t
end

local function https(...)
  return f.listener(
    "safe",
    { protocol = "HTTPS", port = 443, tls = { certificateRefs = select("#", ...) > 0 and { ... } or nil } }
  )
end

describe("listeners on one port", function()
  local FINE, PROTOCOL, HOSTNAME = "False/NoConflicts", "True/ProtocolConflict", "True/HostnameConflict"
  for mix, expected in pairs({
    ["HTTP HTTP:a"] = { FINE, FINE },
    ["HTTP TCP UDP"] = { PROTOCOL, PROTOCOL, FINE },
    ["HTTP GOPHER"] = { FINE, FINE },
    ["HTTPS TLS"] = { HOSTNAME, HOSTNAME },
    ["HTTPS:a TLS:a TLS:b HTTPS"] = { HOSTNAME, HOSTNAME, FINE, FINE },
    ["HTTPS TLS TCP"] = { PROTOCOL, PROTOCOL, PROTOCOL },
  }) do
    it("are judged when they are " .. mix, function()
      local listeners = {}
      for protocol, hostname in mix:gmatch("(%u+):?(%l*)") do
        table.insert(
          listeners,
          f.listener(
            "l" .. #listeners,
            { protocol = protocol, hostname = hostname ~= "" and hostname or nil }
          )
        )
      end
      assert.same(expected, f.each_verdict(judged(listeners), "Conflicted"))
    end)
  end
end)

describe("a listener's certificates", function()
  local opaque = f.secret("site")
  opaque.type = "Opaque"
  local GOOD, BAD, DENIED = "True/ResolvedRefs", "False/InvalidCertificateRef", "False/RefNotPermitted"
  local site, far = { name = "site" }, { name = "site", namespace = "vault" }
  for name, case in pairs({
    ["a sound pair"] = { GOOD, https(site), { f.secret("site") } },
    ["no reference"] = { BAD, https() },
    ["another kind"] = { BAD, https({ name = "site", kind = "ConfigMap", namespace = "vault" }) },
    ["another group"] = { BAD, https({ name = "site", group = "vault.example" }), { f.secret("site") } },
    ["a missing second Secret"] = { BAD, https(site, { name = "lost" }), { f.secret("site") } },
    ["an opaque Secret"] = { BAD, https(site), { opaque } },
    ["no certificate"] = { BAD, https(site), { f.secret("site", "text") } },
    ["no key"] = { BAD, https(site), { f.secret("site", nil, "") } },
    ["another's key"] = { BAD, https(site), { f.secret("site", nil, pems.other_key) } },
    ["no grant, and no Secret"] = { DENIED, https(far) },
    ["a grant"] = { GOOD, https(far), { f.secret("vault/site"), f.grant("vault/g", "Gateway", "Secret") } },
    ["a grant for another name"] = {
      DENIED,
      https(far),
      { f.grant("vault/g", "Gateway", "Secret", "other") },
    },
    ["a grant for another kind"] = { DENIED, https(far), { f.grant("vault/g", "HTTPRoute", "Secret") } },
    ["a grant in the wrong namespace"] = { DENIED, https(far), { f.grant("g", "Gateway", "Secret") } },
    ["TLS that terminates by default"] = { BAD, f.listener("end", { protocol = "TLS" }) },
    ["passthrough"] = {
      GOOD,
      f.listener("pass", { protocol = "TLS", tls = { mode = "Passthrough", certificateRefs = { far } } }),
    },
  }) do
    it("are judged given " .. name, function()
      assert.same({
        Accepted = "True/Accepted",
        Conflicted = "False/NoConflicts",
        Programmed = case[1] == GOOD and "False/Pending" or "False/Invalid",
        ResolvedRefs = case[1],
      }, f.verdicts(judged({ case[2] }, case[3])[1]))
    end)
  end

  it("are judged again when the data of a Secret changes", function()
    local _, t = judged({ https(site) }, { f.secret("site") })
    f.apply(t, f.secret("site", nil, pems.other_key))
    assert.same({ BAD }, f.each_verdict(f.status(t, f.gateway("front")).listeners, "ResolvedRefs"))
  end)

  it("are the only Secrets that are fetched, and only once", function()
    local _, t = judged({ https(site, far) }, { f.secret("site"), f.secret("other"), f.secret("vault/site") })
    f.apply(t, f.route("home"))
    assert.same({ "site" }, f.pluck(t.fetches, "name"))
  end)
end)

describe("a listener's kinds", function()
  it("are narrowed by group and kind, and the supported ones still work", function()
    local kinds =
      { { kind = "GRPCRoute", group = "other.example" }, { kind = "HTTPRoute" }, { kind = "HTTPRoute" } }
    local listener =
      judged({ f.listener("web", { allowedRoutes = { kinds = kinds } }) }, { f.route("home") })[1]
    assert.same({ { group = f.GROUP, kind = "HTTPRoute" } }, listener.supportedKinds)
    assert.same(
      { "False/InvalidRouteKinds", "False/Pending", 1 },
      { f.verdicts(listener).ResolvedRefs, f.verdicts(listener).Programmed, listener.attachedRoutes }
    )
  end)

  it("include one whose CRD appears later", function()
    local kind = f.GROUP .. "/v1/TCPRoute"
    local unserved = { kind, f.GROUP .. "/v1alpha2/TCPRoute" }
    local before, t = judged({ f.listener("raw", { protocol = "TCP" }) }, {}, { unserved = unserved })
    assert.same({ {}, "False/Invalid" }, { before[1].supportedKinds, f.verdicts(before[1]).Programmed })
    t:serve(kind)
    f.apply(t, f.route("raw", nil, "TCPRoute"))
    local after = f.status(t, f.gateway("front")).listeners[1]
    assert.same({ { "TCPRoute" }, 1 }, { f.pluck(after.supportedKinds, "kind"), after.attachedRoutes })
  end)
end)
