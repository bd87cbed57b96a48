local f = require("spec.gateway-status.fixtures")

local function start(objects, options)
  local route = f.route("home", { rules = f.rules({ name = "cart", port = 80 }) })
  return f.start(
    { f.gateway("front"), route, f.service("cart"), f.ca("ca"), f.ca("junk", "text"), unpack(objects) },
    options
  )
end

local function verdicts(t, policy)
  return f.verdicts(f.status(t, policy).ancestors[1])
end

local function ancestors(t, policy)
  return f.pluck(f.pluck(f.status(t, policy).ancestors, "ancestorRef"), "name")
end

local function trusting(...)
  local refs = {}
  for i, name in ipairs({ ... }) do
    refs[i] = { group = "", kind = name == "secret" and "Secret" or "ConfigMap", name = name }
  end
  return { caCertificateRefs = refs }
end

describe("a BackendTLSPolicy", function()
  local policy = f.policy("tls", { f.target("cart") })

  for name, case in pairs({
    ["system roots"] = { "True/Accepted", "True/ResolvedRefs" },
    ["other roots"] = { "False/Invalid", "True/ResolvedRefs", { wellKnownCACertificates = "Mine" } },
    ["a CA"] = { "True/Accepted", "True/ResolvedRefs", trusting("ca") },
    ["one good CA of two"] = { "True/Accepted", "False/InvalidCACertificateRef", trusting("ca", "junk") },
    ["no good CA"] = { "False/NoValidCACertificate", "False/InvalidKind", trusting("secret", "lost") },
    ["a port's name"] = { "True/Accepted", "True/ResolvedRefs", nil, "web" },
    ["no port's name"] = {
      "False/TargetNotFound",
      "False/InvalidCACertificateRef",
      trusting("lost"),
      "admin",
    },
  }) do
    it("is judged given " .. name, function()
      local t = start({ f.policy("tls", { f.target("cart", case[4]) }, case[3]) })
      assert.same({ Accepted = case[1], ResolvedRefs = case[2] }, verdicts(t, policy))
    end)
  end

  it("is judged again when the data of its ConfigMap changes", function()
    local t = start({ f.policy("tls", { f.target("cart") }, trusting("junk")) })
    f.apply(t, f.ca("junk"))
    assert.equal("True/Accepted", verdicts(t, policy).Accepted)
  end)

  it("loses to an older rival, sound or not, until that goes", function()
    local old, port =
      f.policy("z-old", { f.target("cart") }, trusting("lost")), f.policy("port", { f.target("cart", "web") })
    local t = start({ old, f.policy("store/elsewhere", { f.target("cart") }) })
    f.apply(t, { policy, port })
    assert.same(
      { "False/Conflicted", "True/Accepted" },
      { verdicts(t, policy).Accepted, verdicts(t, port).Accepted }
    )
    f.delete(t, old)
    assert.equal("True/Accepted", verdicts(t, policy).Accepted)
  end)

  it("has an ancestor for each Gateway that has accepted a route to it", function()
    local refs = { { name = "back" }, { name = "side", sectionName = "lost" } }
    local other = f.route(
      "other",
      { parentRefs = refs, rules = f.rules({ name = "lost", port = 80 }, { name = "cart", port = 80 }) }
    )
    local t = start({ policy, other, f.gateway("back"), f.gateway("side") })
    assert.same({ "back", "front" }, ancestors(t, policy))
    assert.same(
      { group = f.GROUP, kind = "Gateway", namespace = "shop", name = "back" },
      f.status(t, policy).ancestors[1].ancestorRef
    )
    f.delete(t, other)
    assert.same({ "front" }, ancestors(t, policy))
    f.delete(t, f.service("cart"))
    assert.same({}, ancestors(t, policy))
  end)

  it("keeps the ancestors that it has at the limit, and warns the Gateway left out", function()
    local objects, refs = { policy }, {}
    for i = 1, 15 do
      refs[i], objects[i + 1] = { name = "g" .. i }, f.gateway("g" .. i)
    end
    refs[16] = { name = "a-late" }
    table.insert(
      objects,
      f.route("wide", { parentRefs = refs, rules = f.rules({ name = "cart", port = 80 }) })
    )
    local t = start(objects)
    local before = ancestors(t, policy)
    f.apply(t, f.gateway("a-late"))
    assert.same({ 16, before }, { #before, ancestors(t, policy) })
    assert.same({ 1, "Warning", "a-late" }, { #t.events, t.events[1].type, t.events[1].name })
  end)

  it("is understood in the form of v1alpha2", function()
    local function old_form(name)
      local spec = { targetRef = f.target("cart"), tls = { caCertRefs = trusting("junk").caCertificateRefs } }
      return f.object(f.GROUP .. "/v1alpha2", "BackendTLSPolicy", name, { spec = spec })
    end
    local unserved = { f.GROUP .. "/v1/BackendTLSPolicy", f.GROUP .. "/v1alpha3/BackendTLSPolicy" }
    local t = start({ old_form("a"), old_form("b") }, { unserved = unserved })
    assert.equal("False/NoValidCACertificate", verdicts(t, old_form("a")).Accepted)
    assert.equal("False/Conflicted", verdicts(t, old_form("b")).Accepted)
  end)
end)
